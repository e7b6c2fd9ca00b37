"""Questions to a plan. Most use no `terraform_data`, which Terraform 1.3 lacks."""

import json
from decimal import Decimal

import pytest
from syrupy.extensions.amber import AmberSnapshotExtension

from pytest_tfharness import UNKNOWN, Plan, Result, State, TerraformError, UsageError
from pytest_tfharness.model.secrets import Secrets
from tests.stack_texts import PET

FILES = {
    "main.tf": """
        variable "size" { default = 2 }
        variable "exact" { default = 0.12345678901234567890123 }
        variable "nothing" { default = null }
        variable "token" {
          default   = "a-token-of-the-asking-tests"
          sensitive = true
        }
        variable "pin" {
          default   = "q7"
          sensitive = true
        }
        resource "random_pet" "name" { length = var.size }
        resource "null_resource" "it" {
          triggers = {
            pet    = random_pet.name.id
            file   = "file://${abspath(path.module)}/a.txt"
            beside = abspath("${path.module}/../other")
            marked = var.token
            bare   = "Bearer ${nonsensitive(var.token)}"
            pin    = nonsensitive(var.pin)
          }
        }
        data "local_file" "note" { filename = "note.txt" }
        module "zone" {
          source   = "./zone"
          for_each = toset(["a.b"])
        }
        output "exact" { value = var.exact }
        output "name" { value = random_pet.name.id }
        output "token" {
          value     = var.token
          sensitive = true
        }
    """,
    "note.txt": "hello",
    "zone/main.tf": 'resource "null_resource" "host" { count = 1 }',
}
HOST = 'module.zone["a.b"].null_resource.host[0]'
LATER, HIDDEN = "(known after apply)", "(sensitive)"
TRIGGERS = {
    "bare": f"Bearer {HIDDEN}",
    "beside": "(stack)/../other",
    "file": "file://(stack)/a.txt",
    "marked": HIDDEN,
    "pet": LATER,
    "pin": HIDDEN,
}


def names(found):
    return found.type, found.name, found.module, found.key, found.mode


def made_up(raw, known=None):
    return Plan("stack", raw, Result(("plan",), 0, 0.0, 0.0), known=Secrets() if known is None else known)


def creation(after, address="a.b", **more):
    return {"address": address, "type": "a", "change": {"actions": ["create"], "after": after, **more}}


@pytest.mark.compat
def test_questions_before_and_after_an_apply(tf):
    ws = tf.workspace(files=FILES)
    first = ws.plan()
    assert set(first.select()) == {"random_pet.name", "null_resource.it", HOST}
    assert set(first.select(type="null_resource", action="create")) == {"null_resource.it", HOST}
    assert list(first.select("module.zone.null_resource.host")) == [HOST]
    assert first.select("module.*", type="random_pet") == first.select(action="delete") == {}
    assert names(first[HOST]) == ("null_resource", "host", 'module.zone["a.b"]', 0, "managed")
    assert names(first["random_pet.name"]) == ("random_pet", "name", "", None, "managed")

    assert first["random_pet.name"].known("length") == 2
    assert first["random_pet.name"].known("prefix") is None
    with pytest.raises(AssertionError, match=r"null_resource\.it\.triggers is not known .*\n  Unknown: triggers\.pet"):
        first["null_resource.it"].known("triggers")

    assert (first.variables["size"], first.variables["nothing"]) == (2, None)
    assert first.variables["pin"] == "q7"
    assert "q7" not in repr(first.variables)
    assert isinstance(first.prior, State)
    assert {address: found["content"] for address, found in first.prior.items()} == {"data.local_file.note": "hello"}

    taken = first.snapshot()
    assert json.dumps(taken) == json.dumps(taken, sort_keys=True)
    assert taken["resources"]["null_resource.it"] == {"action": "create", "after": {"id": LATER, "triggers": TRIGGERS}}
    assert {name: output["after"] for name, output in taken["outputs"].items()} == {
        "exact": "0.12345678901234567890123",
        "name": LATER,
        "token": HIDDEN,
    }

    ws.apply(first)
    second = ws.plan(vars={"size": 3})
    assert second.variables["size"] == 3
    assert list(second.select(action="no-op")) == [HOST]
    assert set(second.select(action=["replace", "delete"])) == {"random_pet.name", "null_resource.it"}
    assert {a: (names(r), dict(r)) for a, r in second.prior.items()} == {
        a: (names(r), dict(r)) for a, r in ws.state.items()
    }
    assert set(ws.state.select(type="null_resource")) == {"null_resource.it", HOST}
    assert list(second.prior.select("module.*", type="null_resource")) == [HOST]
    assert second.snapshot(ignore=["random_pet.name.*", "*.triggers.b*", '*.triggers["file"]']) == {
        "outputs": {"name": {"action": "update", "after": LATER}},
        "resources": {
            "null_resource.it": {
                "action": "replace",
                "after": {"id": LATER, "triggers": {"marked": HIDDEN, "pet": LATER, "pin": HIDDEN}},
                "replace_paths": ["triggers"],
            },
            "random_pet.name": {"action": "replace", "after": {}},
        },
    }


class ForEveryEngine(AmberSnapshotExtension):
    @classmethod
    def get_snapshot_name(cls, *, test_location, index=0):
        """Without the engine, which is in the test's id only if the run has several."""
        return test_location.methodname


def test_a_plan_matches_its_committed_snapshot(tf, snapshot):
    assert tf.workspace(files=FILES).plan().snapshot() == snapshot.use_extension(ForEveryEngine)


def test_a_failed_plan_answers_nothing(tf):
    plan = tf.workspace(hcl=PET + 'output "it" { value = var.missing }').plan(check=False)
    for ask in (plan.select, plan.snapshot, lambda: plan.prior, lambda: plan.variables):
        with pytest.raises(TerraformError):
            ask()


@pytest.mark.tfharness(terraform=">=1.10", opentofu=">=1.11")
def test_an_ephemeral_variable_is_absent_and_not_null(tf):
    ws = tf.workspace(hcl='variable "key" { ephemeral = true }\nvariable "size" {}', vars={"key": "once", "size": 1})
    assert ws.plan().variables == {"size": 1}


def test_select_refuses_what_could_never_match():
    plan = made_up({})
    with pytest.raises(UsageError, match='Did you mean "replace"'):
        plan.select(action="replaced")
    with pytest.raises(UsageError, match="whole name of a type"):
        plan.select(type="aws_*")
    with pytest.raises(UsageError, match="one pattern"):
        plan.select(["a.b"])


def test_known_tells_unknown_from_null_and_absent():
    after = {"rules": [{"port": 22}], "tags": None, "vault": {"inner": 1}}
    marks = {"after_unknown": {"rules": [{"cidr": True}], "id": True}, "after_sensitive": {"vault": True}}
    gone = {"address": "a.gone", "type": "a", "change": {"actions": ["delete"], "before": {"id": "1"}}}
    plan = made_up({"resource_changes": [creation(after, **marks), gone]})
    change = plan["a.b"]
    assert change.after["id"] is UNKNOWN
    assert (change.known("rules", -1, "port"), change.known("tags")) == (22, None)
    for path, message in [
        ((), r"Unknown: id, rules\[0\]\.cidr\."),
        (("rules", 0, "cidr"), r"a\.b\.rules\[0\]\.cidr is not known until apply"),
        (("id", "inside"), "Unknown: id"),
    ]:
        with pytest.raises(AssertionError, match=message):
            change.known(*path)
    for path, message in [
        (("rule",), 'Did you mean "rules"'),
        (("rules", 1), "a list of length 1"),
        (("tags", "Name"), "tags is null"),
        (("rules", 0, "port", 0), "not a list or a map"),
        (("vault", "iner"), r"no attribute vault\.iner\.$"),
    ]:
        with pytest.raises(KeyError, match=message):
            change.known(*path)
    with pytest.raises(UsageError, match="one each"):
        change.known(["rules", 0])
    with pytest.raises(UsageError, match=r"a\.gone has no planned values, because its action is delete"):
        plan["a.gone"].known("id")


def test_the_prior_state_and_the_variables_teach_their_secrets():
    names = {"mode": "managed", "type": "vaulted", "name": "it"}
    current = {**names, "values": {"rows": [{"it": "first-one"}]}, "sensitive_values": {"rows": [{"it": True}]}}
    deposed = {**names, "deposed_key": "0f", "values": {"it": "second-one"}, "sensitive_values": {"it": True}}
    state = {
        "root_module": {"resources": [deposed, {**current, "tainted": True}]},
        "outputs": {"it": {"sensitive": True, "value": "third-one"}},
    }
    raw = {
        "prior_state": {"values": state},
        "variables": {"it": {"value": "fourth-one"}},
        "configuration": {"root_module": {"variables": {"it": {"sensitive": True}}}},
        "resource_changes": [creation({"text": "first-one second-one third-one fourth-one"})],
    }
    plan = made_up(raw, known := Secrets())
    assert (plan.prior["vaulted.it"].tainted, len(plan.prior["vaulted.it"].deposed)) == (True, 1)
    assert known.mask("first-one second-one third-one").split() == [HIDDEN] * 3
    assert known.mask(plan.variables["it"]) == HIDDEN
    assert made_up(raw).snapshot()["resources"]["a.b"]["after"]["text"].split() == [HIDDEN] * 4
    with pytest.raises(KeyError, match='Did you mean "it"'):
        plan.variables["its"]


def test_a_snapshot_hides_secrets_in_keys_numbers_and_words():
    known = Secrets()
    known.learn(["hunter2", "hunter3", 123456])
    after = {"map": {"hunter2": 2, "hunter3": 1}, "number": 123456, "word": "xhunter2x", "size": Decimal("0.10")}
    after.update(flag=True, nothing=None)
    change = creation(after, 'a.b["hunter2"]', after_sensitive={"flag": True, "nothing": True})
    assert made_up({"resource_changes": [change]}, known).snapshot()["resources"][f'a.b["{HIDDEN}"]']["after"] == {
        "flag": HIDDEN,
        "map": {HIDDEN: 1, f"{HIDDEN} #2": 2},
        "nothing": None,
        "number": HIDDEN,
        "size": "0.10",
        "word": f"x{HIDDEN}x",
    }


def test_a_snapshot_leaves_out_what_an_earlier_apply_made():
    update = {"actions": ["update"], "before": {"id": "r4nd", "size": 1}, "after": {"id": "r4nd", "size": 2}}
    delete = {"actions": ["delete"], "before": {"id": "r4nd"}}
    changes = [
        {"address": "a.b", "type": "a", "change": update, "previous_address": "a.old"},
        {"address": "a.b", "type": "a", "change": delete, "deposed": "0f3a"},
    ]
    assert made_up({"resource_changes": changes}).snapshot()["resources"] == {
        "a.b": {"action": "update", "after": {"size": 2}, "previous_address": "a.old"},
        "a.b (deposed object)": {"action": "delete"},
    }
