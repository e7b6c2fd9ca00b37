import pytest

from pytest_tfharness import Harness, OutputUnavailable, TerraformError, UsageError
from pytest_tfharness.stacks.graph import without
from tests.engine_turns import on_one_engine
from tests.stack_texts import ECHO, PET, logged


def reason(look_up):
    with pytest.raises(OutputUnavailable) as unavailable:
        look_up()
    assert isinstance(unavailable.value, KeyError)
    return unavailable.value.reason


@on_one_engine
def test_a_stack_waits_only_for_its_own_dependencies(tf):
    slow, quick = tf.workspace(hcl=PET), tf.workspace(hcl=PET)
    after_quick = tf.workspace(hcl=ECHO, vars={"value": {"deep": [quick.ref("name")]}})
    held = slow.provider("random").hold("create")

    def release_once_the_other_chain_is_done():
        with held:
            held.wait()
            return after_quick.wait_for_output("value")

    applied, waited = tf.race(lambda: tf.apply_all(slow, after_quick), release_once_the_other_chain_is_done)
    assert waited.value == {"deep": [quick.outputs["name"]]}
    assert applied.value[slow].ended > applied.value[quick].ended


def test_a_stack_that_is_left_out_still_orders_the_others():
    graph = {"a": [], "b": ["a"], "c": ["b", "a"], "d": ["c"]}
    assert without(graph, {"b", "c"}) == {"a": [], "d": ["a"]}


@on_one_engine
def test_jobs_limits_how_many_run(tf):
    first, second = tf.apply_all(tf.workspace(hcl=PET), tf.workspace(hcl=PET), jobs=1).values()
    tf.assert_no_overlap(first, second)


@on_one_engine
def test_a_failure_stops_its_dependents_and_no_others(tf, tmp_path):
    log = tmp_path / "log"
    broken = logged(tf, log, "broken", command="false")
    child = logged(tf, log, "child", broken.ref("name"))
    grandchild = logged(tf, log, "grandchild", needs=[child])
    other = logged(tf, log, "other")
    with pytest.raises(TerraformError, match="local-exec provisioner error") as failed:
        tf.apply_all(grandchild, other)
    assert failed.value.fates == {
        "broken": "failed", "child": "not started", "grandchild": "not started", "other": "applied"
    }  # fmt: skip
    assert "child       not started: needs broken" in str(failed.value)
    assert log.read_text() == "+other\n"


@on_one_engine
def test_teardown_is_in_reverse_dependency_order_and_parallel(tf, tmp_path):
    # Each of the two can only be destroyed while the other is being destroyed.
    meeting = """
    variable "names" {}
    resource "terraform_data" "it" {
      input = var.names
      provisioner "local-exec" {
        when    = destroy
        command = "cd $AT; touch ${self.input[0]}; until [ -e ${self.input[1]} ]; do sleep 0.01; done; echo -- >> log"
      }
    }
    """
    with Harness(engine=tf.engine.path) as own:
        pair = [own.workspace(hcl=meeting, env={"AT": tmp_path}) for _ in "ab"]
        base = logged(own, tmp_path / "log", "base")
        for ws, names in zip(pair, ["ab", "ba"], strict=True):
            ws.vars["names"] = [*names, base.ref("name")]
        own.apply_all(*pair)
    assert (tmp_path / "log").read_text().split() == ["+base", "--", "--", "-base"]


@on_one_engine
def test_closing_a_stack_takes_its_dependents_first(tf, tmp_path):
    with logged(tf, tmp_path / "log", "net") as net:
        tf.apply_all(logged(tf, tmp_path / "log", "app", net.ref("name")))
    assert (tmp_path / "log").read_text().split() == ["+net", "+app", "-app", "-net"]


@on_one_engine
def test_a_cycle_and_an_undeclared_output_are_refused_before_anything_is_applied(tf):
    free = tf.workspace(hcl=PET)
    a = tf.workspace(hcl=ECHO, name="a")
    b = tf.workspace(hcl=ECHO, name="b", vars={"value": a.ref("value")})
    a.vars["value"] = b.ref("value")
    with pytest.raises(UsageError, match=r'cycle: "(a|b)" -> "(a|b)" -> "(a|b)"'):
        tf.apply_all(free, a)
    a.vars["value"], b.vars["value"] = 1, a.ref("valeu")
    with pytest.raises(UsageError, match=r'"a" declares no output "valeu"(?s:.*)"value"\? \(main.tf:5\)(?s:.*)"b"'):
        tf.apply_all(free, b)
    assert not free.state
    assert not a.outputs


def test_a_mock_serves_plans_only(tf):
    net = tf.workspace(hcl=ECHO, vars={"value": {"id": "real"}})
    app = tf.workspace(hcl=ECHO, name="app", vars={"value": net.ref("value", mock={"id": "mock"})["id"]})
    plan = tf.plan_all(app)["app"]
    assert plan.outputs == {"value": "mock"}
    with pytest.raises(UsageError, match="made with a mock"):
        app.apply(plan)
    assert reason(app.apply) == reason(lambda: app.run("apply", "-auto-approve")) == "not-applied"
    net.apply()
    app.apply(app.plan())
    assert app.outputs["value"] == "real"


def test_a_mocked_plan_cannot_be_applied_through_run_either(tf):
    net = tf.workspace(hcl=PET)
    app = tf.workspace(hcl=ECHO, vars={"value": net.ref("name", mock="mock")})
    saved = next(word for word in app.plan().result.command if word.startswith("-out=")).removeprefix("-out=")
    tf.apply_all(net)
    with pytest.raises(TerraformError, match="Failed to load"):
        app.run("apply", saved)


def test_a_stack_can_be_destroyed_after_the_one_that_fed_it(tf, tmp_path):
    net = logged(tf, tmp_path / "log", "net")
    app = logged(tf, tmp_path / "log", "app", net.ref("name"))
    tf.apply_all(app)
    net.destroy()
    assert reason(app.plan) == "not-applied"
    assert app.destroy().ok


@on_one_engine
def test_a_reference_is_not_text(tf):
    with pytest.raises(UsageError, match="has no value yet"):
        f"prefix-{tf.workspace(hcl=PET).ref('name')}"


@pytest.mark.compat
def test_each_reason_for_a_missing_output(tf):
    ws = tf.workspace(hcl=PET + 'output "nothing" {\n value = null\n}')
    assert reason(lambda: ws.outputs["name"]) == reason(lambda: ws.outputs["nothing"]) == "not-applied"
    assert reason(lambda: ws.outputs["nmae"]) == "not-declared"
    ws.provider("random").fail("create")
    ws.apply(check=False)
    assert reason(lambda: ws.outputs["name"]) == reason(lambda: ws.outputs["nothing"]) == "incomplete-apply"
    ws.apply()
    assert ws.outputs["nothing"] is None
    ws.destroy()
    assert reason(lambda: ws.outputs["nothing"]) == "not-applied"


def test_waiting_for_an_output(tf):
    ws = tf.workspace(hcl=PET)
    with ws.provider("random").hold("create") as held:
        ws.start_apply()
        held.wait()
        assert reason(lambda: ws.wait_for_output("name", timeout=0)) == "incomplete-apply"
        assert reason(lambda: ws.wait_for_output("other", timeout="1h")) == "not-declared"
    assert ws.wait_for_output("name") == ws.state["random_pet.name"]["id"]


def test_waiting_for_an_output_ends_when_the_apply_fails(tf):
    ws = tf.workspace(hcl=PET)
    ws.provider("random").fail("create")
    assert not ws.start_apply().wait().ok
    assert reason(lambda: ws.wait_for_output("name", timeout="1h")) == "incomplete-apply"


def test_the_state_is_whole_throughout_a_busy_apply(tf):
    ws = tf.workspace(hcl='variable "n" {}\nresource "terraform_data" "it" {\n count = var.n\n}', vars={"n": 5})
    ws.apply()
    apply = ws.start_apply(vars={"n": 150})
    sizes = []
    while apply.running:
        sizes.append(len(ws.state))
    assert sizes[0] >= 5
    assert sizes == sorted(sizes)
    assert len(ws.state) == 150


READER = """
data "terraform_remote_state" "net" {
  backend = %s
  config  = %s
}
resource "terraform_data" "it" {
  input = data.terraform_remote_state.net.outputs.name
}
"""


@pytest.mark.parametrize("served", [False, True], ids=["local", "http"])
def test_a_stack_reads_another_through_remote_state(tf, served):
    net = tf.workspace(hcl=PET, backend=tf.state_server() if served else None)
    hcl = 'variable "net" {}\n' + READER % ("var.net.backend", "var.net.config")
    app = tf.workspace(hcl=hcl, vars={"net": net.remote_state})
    assert reason(app.plan) == "not-applied"
    tf.apply_all(app)
    assert app.state["terraform_data.it"]["output"] == net.outputs["name"]


def test_a_relative_state_path_leads_to_the_needed_workspace(tf, tmp_path):
    for name, text in {"net": PET, "app": READER % ('"local"', '{ path = "../net/terraform.tfstate" }')}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "main.tf").write_text(text)
    (tmp_path / "net/terraform.tfstate").write_text("the developer's own")
    net = tf.workspace(tmp_path / "net")
    app = tf.workspace(tmp_path / "app", needs=[net])
    tf.apply_all(app)
    assert app.state["terraform_data.it"]["output"] == net.outputs["name"]


@pytest.mark.alternate
def test_stacks_that_have_fed_each_other_are_still_destroyed(tf, tmp_path):
    log = tmp_path / "log"
    with logged(tf, log, "first") as first:
        first.apply()
        second = logged(tf, log, "second")
        second.apply(vars={"upstream": first.ref("name")})
        first.apply(vars={"upstream": second.ref("name")})
    assert log.read_text().split() == ["+first", "+second", "-first", "-second"]


@pytest.mark.alternate
def test_stacks_go_in_the_reverse_order_of_their_last_apply(tf, tmp_path):
    with Harness(engine=tf.engine.path) as own:
        app, db, web = (logged(own, tmp_path / "log", name) for name in ("app", "db", "web"))
        own.apply_all(app)
        db.apply()
        web.apply()
        app.apply()
        db.plan()
    assert (tmp_path / "log").read_text().split()[3:] == ["-app", "-web", "-db"]
