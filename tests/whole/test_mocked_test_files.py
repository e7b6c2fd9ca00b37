"""Test files under a mock."""

import pytest

from pytest_tfharness import TerraformError
from tests.features.mocks.test_offline import MOCKED, lookup
from tests.features.tftest.test_items import FILE
from tests.project import passed


@pytest.mark.alternate
def test_a_test_file_may_mock_a_provider_itself_and_is_otherwise_refused(tf, account):
    files = {"a.tftest.hcl": 'mock_provider "http" {}\nrun "it" {}', "b.tftest.hcl": 'run "it" {}'}
    ws = tf.workspace(hcl=MOCKED + lookup(account), files=files, mock="consul")
    ws.validate()
    ws.test("a.tftest.hcl")
    with pytest.raises(TerraformError, match=r'real=\["http"\]'):
        ws.test("b.tftest.hcl")
    assert account.connections == 0


def test_the_mock_option_applies(project):
    module = 'resource "local_file" "it" {\nfilename = var.path\ncontent = "x"\n}\nvariable "path" {}\n'
    test = 'run "it" {\nassert {\ncondition = !fileexists(local_file.it.filename)\nerror_message = "Real."\n}\n}\n'
    project.write({"main.tf": module, FILE: test})
    passed(project.pytest(FILE, "--tfh-mock=local", env={"TF_VAR_path": str(project.home / "made")}))
