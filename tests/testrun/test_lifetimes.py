import pytest

from tests.project import passed
from tests.stack_texts import LOGGED

CONFTEST = """
import pytest

@pytest.fixture(scope="session")
def log(pytestconfig):
    return pytestconfig.rootpath / "log"

@pytest.fixture(scope="session")
def note(log):
    def write(word):
        with log.open("a") as file:
            print(word, file=file)
    return write

@pytest.fixture(scope="session")
def make(tf, log):
    return lambda name: tf.workspace("logged", vars={"log": str(log), "name": name}).apply()
"""


def run(project, tests, *args):
    project.write({"conftest.py": CONFTEST, "logged/main.tf": LOGGED, "test_it.py": tests})
    return project.pytest(*args), (project.folder / "log").read_text().split()


def test_a_workspace_lives_as_long_as_the_test_or_fixture_that_made_it(one_project):
    result, log = run(
        one_project,
        """
        import pytest

        @pytest.fixture(scope="module")
        def wide(make, note, request):
            request.addfinalizer(lambda: note("wide-finalizer"))
            make("wide")
            yield
            note("wide-teardown")

        @pytest.fixture
        def emulator(note, make):
            yield
            make("late")
            note("emulator-stops")

        def test_first(wide, emulator, make):
            make("body")

        def test_second(wide, note):
            note("second")
        """,
    )
    passed(result, 2)
    assert log == [
        *("+wide", "+body", "-body", "+late", "emulator-stops", "-late"),
        *("second", "wide-teardown", "wide-finalizer", "-wide"),
    ]


def test_a_fixture_owns_what_it_makes_after_its_yield(one_project):
    tests = """
        import pytest

        @pytest.fixture
        def emulator(note):
            yield
            note("emulator-stops")

        @pytest.fixture
        def user(emulator, make):
            yield
            make("late")

        def test_it(user): ...
        """
    result, log = run(one_project, tests)
    passed(result)
    assert log == ["+late", "-late", "emulator-stops"]


def test_a_tests_workspace_goes_before_a_fixture_that_it_asked_for_later(one_project):
    tests = """
        import pytest

        @pytest.fixture
        def emulator(note):
            yield
            note("emulator-stops")

        def test_it(make, request):
            make("first")
            request.getfixturevalue("emulator")
            make("second")
        """
    result, log = run(one_project, tests)
    passed(result)
    assert log == ["+first", "+second", "-second", "-first", "emulator-stops"]


LEAK = """
        import pytest

        def leak(tf):
            refusal = 'provisioner "local-exec" {\\n when = destroy\\n command = "false"\\n}'
            ws = tf.workspace(hcl='resource "terraform_data" "it" {\\n%s\\n}' % refusal)
            ws.apply()
            return ws
"""


@pytest.mark.parametrize(("body_passes", "workers"), [(True, 0), (False, 1)])
def test_a_rerun_does_not_excuse_a_leak(one_project, body_passes, workers):
    tests = f"""{LEAK}
        attempts = []

        def test_it(tf):
            attempts.append(1)
            if len(attempts) == 1:
                leak(tf)
                assert {body_passes}
        """
    one_project.write({"test_it.py": tests})
    result = one_project.pytest("-p", "rerunfailures", "--reruns=1", f"-n{workers}")
    assert result.returncode == 1, result.stdout
    assert " passed, 1 error" in result.stdout
    assert "left 1 resource:\n" in result.stdout


@pytest.mark.parametrize("owner", ["test", "with block", "fixture of an earlier test"])
def test_an_xfail_mark_does_not_excuse_a_leak(one_project, owner):
    tests = f"""{LEAK}
        @pytest.fixture(scope="module")
        def wide(tf):
            if {owner!r} == "fixture of an earlier test":
                leak(tf)

        def test_first(wide): ...

        @pytest.mark.xfail
        def test_last(tf):
            if {owner!r} == "test":
                leak(tf)
            if {owner!r} == "with block":
                with leak(tf):
                    pass
            assert False
        """
    one_project.write({"test_it.py": tests})
    result = one_project.pytest()
    assert result.returncode == 1, result.stdout
    assert "1 error" in result.stdout
    assert "left 1 resource:\n" in result.stdout


def test_a_fixture_that_fails_in_setup_leaves_nothing(one_project):
    tests = """
        import pytest

        @pytest.fixture
        def broken(make):
            make("half")
            raise RuntimeError

        def test_it(broken): ...
        """
    result, log = run(one_project, tests)
    assert (result.returncode, log) == (1, ["+half", "-half"])


@pytest.mark.parametrize("user", ["test", "fixture"])
def test_tf_can_be_asked_for_at_run_time(one_project, user):
    tests = f"""
        import pytest

        @pytest.fixture(scope="module")
        def fixture(request):
            if {user == "fixture"}:
                request.getfixturevalue("make")("it")

        def test_first(request, fixture):
            if {user == "test"}:
                request.getfixturevalue("make")("it")

        def test_second(note):
            note("second")
        """
    result, log = run(one_project, tests)
    passed(result, 2)
    assert log == (["+it", "-it", "second"] if user == "test" else ["+it", "second", "-it"])
