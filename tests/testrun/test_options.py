import pytest

from tests import tools
from tests.project import EVERY_PLUGIN, passed
from tests.stack_texts import PET

APPLIES = 'def test_it(tf):\n    tf.workspace("pet").apply()\n'


def test_each_test_runs_on_each_engine_and_the_marker_gates_them(one_project):
    tests = """
        import pytest

        def test_any(tf):
            assert tf.engine.version > "1.9"

        @pytest.mark.tfharness(terraform="<1.5", opentofu=">=1.9")
        def test_gated(tf):
            assert tf.engine.name == "opentofu"

        def test_unrelated(): ...
        """
    one_project.write({"test_it.py": tests})
    engines = ("--tfh-engine", tools.TERRAFORM, "--tfh-engine", tools.TOFU)
    result = one_project.pytest(*engines, "-m", "tfharness", "-v", "-rs", "--strict-markers", env=EVERY_PLUGIN)
    assert "3 passed, 1 skipped, 1 deselected" in result.stdout
    assert "test_gated[tofu] PASSED" in result.stdout
    assert "needs terraform <1.5, and this is 1.15.5" in result.stdout
    assert f"tfharness: Terraform 1.15.5 ({tools.TERRAFORM}), OpenTofu 1.11.5" in result.stdout


def test_a_flag_beats_a_variable_which_beats_the_ini(one_project):
    one_project.write(
        {"pytest.ini": "[pytest]\ntfh_engine = terraform@1.15.5", "test_it.py": "def test_it(tf): print(tf.engine)"}
    )
    assert "Terraform" in one_project.pytest("-qs", env={"TFH_ENGINE": None}).stdout
    assert "OpenTofu" in one_project.pytest("-qs", env={"TFH_ENGINE": "tofu@1.11"}).stdout
    assert "Terraform" in one_project.pytest("-qs", "--tfh-engine=terraform@1.15", env={"TFH_ENGINE": "tofu"}).stdout


def test_a_stack_is_looked_for_beside_the_test_then_in_tfh_stacks_then_from_rootdir(one_project):
    places = {"a": ["sub", "stacks", "."], "b": ["stacks", "."], "c": ["."]}
    one_project.write(
        {
            f"{place}/{name}/main.tf": f'output "at" {{ value = "{place}" }}'
            for name, found in places.items()
            for place in found
        }
    )
    tests = """
        def test_it(tf):
            assert [tf.workspace(name).plan().outputs["at"] for name in "abc"] == ["sub", "stacks", "."]
        """
    one_project.write({"pytest.ini": "[pytest]\ntfh_stacks = stacks", "sub/test_it.py": tests})
    passed(one_project.pytest())


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--tfh-keep", "faild"], 'Did you mean "failed"?'),
        (["--tfh-grace", "long"], "--tfh-grace: 'long' is not a duration"),
        (["--tfh-retry-pause", "soon"], "--tfh-retry-pause: 'soon' is not a duration"),
        (["--tfh-deadline", "1d"], "--tfh-deadline: '1d' is not a duration"),
        (["--tfh-engine", "terraform@0.9"], "tfharness install terraform@0.9"),
        (["--tfh-mirror", "nowhere"], "nowhere is not a folder"),
        (["--tfh-report", "pet/main.tf/out"], "main.tf is not a writable folder"),
    ],
)
def test_a_bad_option_gets_a_clear_error_and_no_traceback_through_the_plugin(one_project, args, message):
    one_project.write({"test_it.py": APPLIES, "pet/main.tf": PET})
    result = one_project.pytest(*args)
    assert result.returncode in (1, 4)
    assert message in result.stdout
    assert "pytest_tfharness/" not in result.stdout


def test_the_first_pause_before_a_retry_is_as_long_as_asked_and_the_next_twice_that(one_project):
    tests = """
        import time
        from types import SimpleNamespace

        def test_it(tf, monkeypatch):
            pauses = []
            clock = SimpleNamespace(**{**vars(time), "sleep": pauses.append})
            monkeypatch.setattr("pytest_tfharness.workspace.runner.time", clock)
            ws = tf.workspace(hcl='output "it" { value = tonumber("Throttled") }')
            assert ws.apply(retry="Throttled", check=False).attempts == 3
            assert pauses == [7, 14]
        """
    one_project.write({"test_it.py": tests})
    passed(one_project.pytest("--tfh-retry-pause=7s"))


def test_a_run_that_never_uses_tf_starts_nothing_and_imports_little(one_project):
    tests = """
        import sys
        import pytest

        @pytest.fixture
        def tf():
            return "the suite's own"

        def test_it(tf, request):
            assert not request.node.get_closest_marker("tfharness")
            assert not {"psutil", "filelock", "tree_sitter", "pytest_tfharness.api.harness"} & sys.modules.keys()
        """
    refuse = "import sys\nsys.addaudithook(lambda event, _: event == 'subprocess.Popen' and sys.exit(9))"
    one_project.write({"test_it.py": tests, "conftest.py": refuse})
    passed(one_project.pytest("--tfh-engine", "terraform", "--tfh-engine", "tofu", env=EVERY_PLUGIN))
    assert not (one_project.home / "runs").exists()


@pytest.mark.compat
def test_odd_files_and_paths_work_in_an_ascii_locale(project):
    stack = project.folder / "pïle de tests" / "café"
    stack.mkdir(parents=True)
    text = PET + 'variable "word" {}\noutput "word" {\n value = "${var.word} à ${basename(path.cwd)}"\n}\n'
    (stack / "maïn.tf").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    tests = """
        import pytest
        from pytest_tfharness import TerraformError

        def test_it(tf):
            ws = tf.workspace("pïle de tests/café", vars={"word": "東京"}, env={"ACCENT": "é"})
            ws.apply()
            assert ws.outputs["word"] == "東京 à café"
            with pytest.raises(TerraformError, match="café"):
                ws.plan(vars={"length": "é"})
        """
    project.write({"test_it.py": tests})
    ascii_only = {"LC_ALL": "C", "LANG": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    passed(project.pytest("--tfh-report", "report", env=ascii_only))


def test_on_windows_the_first_use_says_to_use_wsl(one_project):
    tests = """
        import sys

        def test_it(request, monkeypatch):
            monkeypatch.setattr(sys, "platform", "win32")
            request.getfixturevalue("tf")
        """
    one_project.write({"test_it.py": tests})
    assert (
        "UsageError: pytest-tfharness needs POSIX signals. On Windows, run it inside WSL."
        in one_project.pytest().stdout
    )


@pytest.mark.parametrize(
    ("ini", "code", "said"),
    [
        ("tfh_mock = aws", 4, "would run for real"),
        ("addopts = --tfh-mock aws", 4, "would run for real"),
        ("tfh_grace = 5s", 0, "Write --tfh-report=../out instead."),
    ],
)
def test_a_separate_path_that_hides_the_ini_file_is_pointed_out(one_project, ini, code, said):
    one_project.write({"pytest.ini": f"[pytest]\n{ini}", "test_it.py": "def test_it(): pass", "../out/earlier": ""})
    result = one_project.pytest("--tfh-report", "../out")
    assert (result.returncode, said in result.stdout) == (code, True), result.stdout


@pytest.mark.compat
def test_a_separate_path_inside_the_project_hides_nothing(one_project):
    one_project.write({"pytest.ini": "[pytest]\ntfh_mock = aws", "test_it.py": "def test_it(): pass", "out/old": ""})
    result = one_project.pytest("--tfh-report", "out")
    assert (result.returncode, "tfharness:" in result.stdout) == (0, False), result.stdout
