"""An assertion that could not have failed, or that something else has satisfied, does not pass."""

import pytest

from pytest_tfharness import Check, CommandTimeout, Plan, Result, RunResult, UsageError
from pytest_tfharness.concurrency.watch import assert_rising
from tests.config.folders import write
from tests.engine_turns import on_one_engine
from tests.stack_texts import PET


def plan_of(actions, before, mode="managed", **options):
    change = {"actions": actions, "before": before, "after": {"size": 1, "tags": None}}
    raw = {"resource_changes": [{"address": "a.b[0]", "type": "a", "mode": mode, "change": change}]}
    raw["output_changes"] = {"name": {"actions": ["no-op"], "before": 1, "after": 1}}
    return Plan("stack", raw, Result(("plan",), 0, 0.0, 0.0), **options)


def test_an_upgrade_test_that_forgot_to_apply_is_refused(tf, tmp_path):
    write(tmp_path, {"v1/main.tf": 'resource "random_pet" "old" {}', "v2/main.tf": 'resource "random_pet" "new" {}'})
    ws = tf.workspace(tmp_path / "v1")
    ws.use_source(tmp_path / "v2")
    plan = ws.plan(refresh=False)
    for assertion in (plan.assert_no_destroys, plan.assert_no_replacements):
        with pytest.raises(UsageError, match=r"cannot fail.*Call apply"):
            assertion()
    with pytest.raises(UsageError, match="refresh=False"):
        assert not plan.drift


@pytest.mark.parametrize(
    ("assertion", "why"),
    [
        (plan_of(["read"], {}, "data").assert_no_destroys, "no resource that exists"),
        (plan_of(["no-op"], {}, refresh_only=True).assert_no_destroys, "refresh-only"),
        (plan_of(["delete"], {}, destroy=True).assert_no_replacements, "only deletes"),
    ],
)
def test_a_kind_of_plan_that_cannot_fail_an_assertion_is_refused(assertion, why):
    with pytest.raises(UsageError, match=why):
        assertion()


@on_one_engine
def test_a_state_with_no_resource_cannot_drift(tf):
    ws = tf.workspace(hcl='output "it" { value = 1 }')
    ws.apply()
    with pytest.raises(UsageError, match="holds no resource"):
        ws.assert_no_drift()
    with pytest.raises(UsageError, match=r'Did you mean "output\.it"'):
        ws.assert_idempotent(ignore="output.its")


def test_an_ignored_attribute_must_exist_and_what_is_inside_it_need_not():
    plan = plan_of(["no-op"], {"size": 1})
    allowed = ["a.b.tags.Scanned", 'a.b[*].tags["x"]', "a.b[1].size", "a.*", "a.b.si*", "*.anything", "output.name"]
    assert plan.snapshot(ignore=allowed) == plan.snapshot()
    for pattern in ("a.b.sizes", "a.c.size", "a.b", "size", "b.*"):
        with pytest.raises(UsageError, match="names no attribute"):
            plan.snapshot(ignore=pattern)


@on_one_engine
def test_an_import_ignores_only_its_own_attributes(tf):
    ws = tf.workspace(hcl='resource "random_uuid" "it" {}')
    ws.apply()
    with pytest.raises(UsageError, match='Did you mean "keepers"'):
        ws.assert_importable("random_uuid.it", ignore="keeper")


@pytest.mark.compat
def test_a_wrong_type_is_a_failure_of_that_variable(tf):
    rules = 'variable "rules" { type = list(object({ port = number })) }'
    call = 'variable "inner" { default = [] }\nmodule "m" {\n source = "./m"\n rules = var.inner\n}'
    ws = tf.workspace(files={"main.tf": f"{rules}\n{call}", "m/main.tf": rules}, vars={"rules": []})
    wrong = [{"port": "http"}]
    with ws.expect_failure("number", address="var.rules"):
        ws.plan(vars={"rules": wrong})
    with ws.expect_failure(address="module.m.var.rules"):
        ws.apply(vars={"inner": wrong})
    with pytest.raises(AssertionError, match="but it failed with"), ws.expect_failure(address="var.inner"):
        ws.plan(vars={"rules": wrong})


def test_only_the_command_that_was_asked_for_meets_an_expected_failure(tf):
    ws = tf.workspace(hcl='resource "absent_thing" "it" {}')
    with pytest.raises(AssertionError, match="could not be initialised, so its plan never ran"), ws.expect_failure():
        ws.plan()
    with ws.expect_failure("absent"):
        ws.init()
    with pytest.raises(AssertionError, match="another stack's"), tf.workspace(hcl=PET).expect_failure():
        ws.init()


@on_one_engine
def test_a_command_that_was_cut_short_is_not_just_any_failure(tf):
    ws = tf.workspace(hcl=PET)
    with pytest.raises(AssertionError, match="cut short"), ws.expect_failure():
        raise CommandTimeout("out of time", Result(("plan",), 1, 0.0, 0.0, interrupted=True))


async def later():
    return False


def lazily():
    yield False


@on_one_engine
def test_what_is_always_true_is_no_answer(tf, tmp_path):
    (tmp_path / "file").write_text("x")
    ws = tf.workspace(hcl=PET)
    ws.apply()

    def probe(function):
        ws.probe("random_pet", lambda _: function())
        ws.assert_exists()

    with tf.watch(tmp_path / "file") as watch:
        for ask in (lambda f: tf.eventually(f, ignore=Exception), probe, lambda f: watch.wait_for(lambda _: f())):
            for function, complaint in [
                (later, "returned a coroutine"),
                (lazily, "lazy generator"),
                (lambda: filter(None, []), "lazy filter"),
                (lambda: tmp_path.exists, "the function exists"),
            ]:
                with pytest.raises(UsageError, match=complaint):
                    ask(function)
    ws.probe("random_pet", lambda _: False)
    with tf.eventually((tmp_path / "file").open) as file:
        assert file.read() == "x"


@on_one_engine
def test_nothing_to_do_is_refused(tf, tmp_path):
    (outcome,) = tf.race(list)
    for call, complaint in [
        (lambda: tf.eventually(True), "takes a function"),
        (tf.race, "nothing to run"),
        (lambda: tf.race(list, later), "callable 2 of the race returned a coroutine"),
        (tf.apply_all, "given none"),
        (lambda: tf.assert_overlapped(outcome, outcome), "the same thing"),
        (lambda: tf.watch(tmp_path).sizes, "never watched"),
        (lambda: plan_of(["create"], None).select(action=[]), "could select nothing"),
    ]:
        with pytest.raises(UsageError, match=complaint):
            call()
    with pytest.raises(AssertionError, match="only one state"):
        assert_rising([1], "the file")


def test_a_check_or_a_run_is_true_only_if_it_passed():
    statuses = ["pass", "fail", "error", "unknown", "skip"]
    assert [s for s in statuses if Check("check.it", s)] == [s for s in statuses if RunResult(s)] == ["pass"]
