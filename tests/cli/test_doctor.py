from tests import tools


def test_doctor_says_what_would_be_used_and_why(one_project):
    one_project.write({"pytest.ini": "[pytest]\ntfh_engine = tofu@1.11.5"})
    result = one_project.tfharness("doctor", env={"TFH_ENGINE": None, "TF_WORKSPACE": "prod"})
    assert result.returncode == 0
    assert "OpenTofu 1.11.5" in result.stdout
    assert f"installed by `tfharness install`; tfh_engine in {one_project.folder}/pytest.ini names it" in result.stdout
    assert f"only from {tools.MIRROR}, because TFH_MIRROR names it" in result.stdout
    assert "ignored:    TF_WORKSPACE" in result.stdout


def test_an_empty_pytest_ini_hides_the_other_files_as_it_does_from_pytest(one_project):
    one_project.write({"pytest.ini": "", "tox.ini": "[pytest]\ntfh_engine = tofu@1.11.5"})
    result = one_project.tfharness("doctor", env={"TFH_ENGINE": None})
    assert "workspaces:" in result.stdout
    assert "tfh_engine in" not in result.stdout


def test_doctor_fails_without_an_engine(one_project, tmp_path):
    result = one_project.tfharness("doctor", env={"TFH_ENGINE": None, "PATH": "", "TFH_HOME": str(tmp_path / "new")})
    assert result.returncode == 1
    assert "tfharness install terraform" in result.stdout
    assert "Traceback" not in result.stdout
