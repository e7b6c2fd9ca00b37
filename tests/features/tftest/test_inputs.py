"""A test file gets its helper modules and the project's defaults, and its secrets are known."""

import pytest

from pytest_tfharness import Harness
from pytest_tfharness.config.configuration import read_configuration
from pytest_tfharness.features.tftest.variables import learn_test_secrets
from pytest_tfharness.model import secrets
from tests.api.test_command_needs import NAME, RUN
from tests.config.folders import write
from tests.engine.registry import REGISTRY, configured_registry, saying
from tests.project import passed


@pytest.mark.slow
def test_a_test_directory_of_another_name_gets_its_helpers(tf):
    files = {"checks/it.tftest.hcl": RUN, "tests/setup/main.tf": 'resource "null_resource" "it" {}'}
    assert "1 passed" in tf.workspace(hcl=NAME, files=files).run("test", "-test-directory=checks").stdout


@pytest.mark.slow
@pytest.mark.alternate
def test_a_test_files_helper_is_downloaded_once(engine_path, tmp_path, monkeypatch):
    monkeypatch.setenv("TFH_HOME", str(tmp_path / "home"))
    run = f'run "setup" {{\n  module {{\n    source = "{REGISTRY}"\n    version = "1.0.0"\n  }}\n}}\n'
    with configured_registry(tmp_path, monkeypatch) as registry, Harness(engine=engine_path) as tf:
        registry.versions["1.0.0"] = saying("one")
        for _ in range(2):
            assert "1 passed" in tf.workspace(hcl=saying("root"), files={"tests/a.tftest.hcl": run}).run("test").stdout
    assert registry.downloads == ["1.0.0"]


def test_a_variable_is_known_by_its_name_in_a_run_and_in_what_is_given(tmp_path):
    files = {"main.tf": "", "a.tftest.hcl": 'run "a" {\n variables { b_password = "from-the-run" }\n}'}
    known, configuration = secrets.Secrets(), read_configuration(write(tmp_path, files), tofu=False)
    learn_test_secrets(known, configuration, [], {}, {"c_password": "from-overlay"})
    assert known.mask("from-the-run") == known.mask("from-overlay") == secrets.MASK


@pytest.mark.compat
def test_a_run_gets_the_defaults_even_if_they_are_made_from_a_stack(one_project):
    one_project.write(
        {
            "conftest.py": """
            import pytest

            @pytest.fixture(scope="session")
            def base(tf):
                return tf.shared("base", hcl='output "region" { value = "of-base" }')

            @pytest.fixture(scope="session")
            def tf_defaults(base):
                return {"vars": {"region": base.ref("region")}}
            """,
            "b/main.tf": 'variable "region" {}',
            "b/it.tftest.hcl": """
            run "gets_them_too" {
              command = plan
              assert {
                condition     = var.region == "of-base"
                error_message = "no default"
              }
            }
            """,
        }
    )
    passed(one_project.pytest("--tfh-tftest"))


def test_a_helper_is_found_after_its_file_gets_another_suffix(tf):
    as_hcl = 'run "setup" {\n  module {\n    source = "./helper"\n  }\n}\n'
    other = {"tests/a.tofutest.hcl": as_hcl}
    if tf.engine.name == "terraform":
        other = {"tests/a.tftest.json": '{"run": {"setup": {"module": {"source": "./helper"}}}}'}
    for files in ({"tests/a.tftest.hcl": as_hcl}, other):
        ws = tf.workspace(hcl='output "it" { value = 1 }', files={"helper/main.tf": "", **files})
        assert [run.status for run in ws.test().runs.values()] == ["pass"]
