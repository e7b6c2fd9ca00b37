"""A selection by a name that can match nothing is an error, and one that merely finds nothing is not."""

import copy

import pytest

from pytest_tfharness import Harness, State, UsageError
from tests import tools
from tests.engine_turns import on_one_engine
from tests.stack_texts import PET

FILES = {
    "main.tf": """
        resource "random_pet" "db" {}
        resource "random_pet" "off" { count = 0 }
        module "zone" {
          source = "./zone"
          count  = 1
        }
    """,
    "old.tf": 'resource "random_uuid" "old" {}',
    "zone/main.tf": 'data "local_file" "note" { filename = "main.tf" }',
}
REFUSED = [
    ({"type": "random_pets"}, 'random has no type "random_pets".\n  Did you mean "random_pet"'),
    ({"type": ["random_pet", "random_pasword"]}, 'Did you mean "random_password"'),
    ({"type": "local_files"}, 'Did you mean "local_file"'),
    ({"type": "terraform_dat"}, 'Did you mean "terraform_data"'),
    *(({"type": slip}, 'Did you mean "random_pet"') for slip in ("pet", "randon_pet", "Random-Pet")),
    ({"type": []}, "could select nothing"),
    ({"pattern": "random_pets.*"}, 'Did you mean "random_pet"'),
    ({"pattern": "*random_pets.*"}, 'Did you mean "random_pet"'),
    ({"pattern": "random_pet.bd"}, 'Did you mean "random_pet.db"'),
    ({"pattern": "*.notes"}, 'Did you mean "note"'),
    ({"pattern": "module.zones.*"}, 'Did you mean "zone"'),
    ({"pattern": "module.zone"}, r'Did you mean "module\.zone\.\*"'),
    ({"pattern": "random_pet"}, r'Did you mean "random_pet\.\*"'),
]
EMPTY = [
    *({"type": name} for name in ("random_password", "local_sensitive_file", "terraform_data", "aws_vpc", "http")),
    *({"pattern": text} for text in ("random_pet.off", "random_pet.db[3]", "random_id.*", "*data.aws_ami.*", "x*")),
]


def assert_tells_them_apart(selectable):
    for arguments, complaint in REFUSED:
        with pytest.raises(UsageError, match=complaint):
            selectable.select(**arguments)
    assert [arguments for arguments in EMPTY if selectable.select(**arguments)] == []


def test_plans_and_states_know_their_providers_types_even_after_teardown(tf):
    server = tf.state_server()
    with tf.workspace(files=FILES, backend=server) as ws:
        ws.apply()
        (ws.path / "old.tf").unlink()
        plan = ws.plan()
        ws.apply(plan)
        state = ws.state
        assert state.select("random_uuid.old") == {}
        assert list(state.select("module.zone.*")) == ["module.zone[0].data.local_file.note"]
    for selectable in (plan, plan.prior, state, server.snapshots[-1]):
        assert_tells_them_apart(selectable)
    assert list(copy.deepcopy(state)) == list(state)


@on_one_engine
def test_a_stack_that_has_run_nothing_is_checked_too(tf):
    assert_tells_them_apart(tf.workspace(files=FILES).state)


def test_the_engine_is_asked_about_a_provider_that_it_did_not_install(engine_path):
    build = next(tools.MIRROR.glob("registry.terraform.io/hashicorp/random/*/*/terraform-provider-random*"))
    with Harness(engine=engine_path, providers="native") as tf:
        plan = tf.workspace(hcl=PET, dev_overrides={"random": build}).plan()
        assert plan.select(type="random_id") == {}
        with pytest.raises(UsageError, match='Did you mean "random_pet"'):
            plan.select(type="random_pets")


def test_a_state_without_a_workspace_goes_by_what_it_holds():
    state = State({"resources": [{"mode": "managed", "type": "aws_vpc", "name": "it", "instances": [{}]}]})
    assert state.select(type=["aws_subnet", "awscc_vpc"]) == state.select("module.gone.*") == {}
    with pytest.raises(UsageError, match='Did you mean "aws_vpc"'):
        state.select(type="asw_vpc")
