"""The ledger's rules, on states and events that are made up."""

import itertools
import json

import pytest

from pytest_tfharness.journal.causes import LossCause, LossReason
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.evidence import Evidence
from pytest_tfharness.journal.ledger import Intent, Ledger
from pytest_tfharness.journal.losses import waves
from pytest_tfharness.journal.receipts import Receipt
from pytest_tfharness.journal.settlement import settle
from pytest_tfharness.model.addresses import parts_of, with_key
from pytest_tfharness.model.events import Event
from pytest_tfharness.model.state import State
from tests.config.folders import write


def state(serial, lineage="ours", **objects):
    """Each object is its attributes, or a list of stored instances."""
    blocks = [
        {
            "mode": "managed",
            "type": "x",
            "name": name,
            "instances": found if isinstance(found, list) else [{"attributes": found}],
        }
        for name, found in objects.items()
    ]
    return State({"serial": serial, "lineage": lineage, "resources": blocks})


def event(kind, name, action="create", **more):
    subject = {"resource": {"addr": f"x.{name}"}, "action": action, **more}
    return Event({"type": kind, "hook": subject, "change": subject})


def command(*events, **known):
    evidence = Evidence(**{"witnessed": True, "ok": True, **known})
    evidence.take_in(events)
    return evidence


def owners(ledger):
    return {found.address[2:] + "-deposed" * bool(found.deposed): found.owner for found in ledger.objects}


MINE, THEIRS = {"id": "mine"}, {"name": "it has no id"}


@pytest.fixture(params=[True, False], ids=["private", "shared"])
def private(request):
    return request.param


@pytest.fixture
def ledger(private):
    """It holds one object of ours and one import."""
    found = Ledger(lineage="ours")
    found.settle(
        state(1, a=MINE, b=THEIRS), command(event("apply_complete", "a"), imports={"x.b": ""}), private=private
    )
    assert owners(found) == {"a": "ours", "b": "imported"}
    return found


def test_owners_follow_a_move_that_no_event_shows(ledger, private):
    ledger.settle(state(2, c=MINE, d=THEIRS), command(), private=private)
    assert owners(ledger) == {"c": "ours", "d": "imported"}


@pytest.mark.parametrize(
    ("provisioned", "moves"),
    [(["x.a", "x.b"], {"x.e": "x.a"}), (["x.a", "x.c"], {"x.e": "x.c"}), (["x.a", "x.e"], {}), ([], {})],
)
def test_only_ours_moves_back_and_to_the_last_address_with_a_provisioner(ledger, private, provisioned, moves):
    ledger.settle(state(2, c=MINE, d=THEIRS), command(), private=private)
    ledger.settle(state(3, e=MINE, d=THEIRS), command(), private=private)
    assert ledger.moves_back(provisioned) == moves


def test_an_object_stays_where_a_command_has_worked_on_it(ledger, private):
    ledger.settle(state(2, c=MINE, b=THEIRS), command(), private=private)
    ledger.settle(state(2, c=MINE, b=THEIRS), command(event("refresh_start", "c")), private=private)
    assert ledger.moves_back(["x.a"]) == {}


def test_an_owner_follows_an_object_without_an_id_that_moves_and_changes(ledger, private):
    moved = event("planned_change", "d", "update", previous_resource={"addr": "x.b"})
    ledger.settle(state(2, a=MINE, d={"name": "changed"}), command(moved), private=private)
    assert owners(ledger) == {"a": "ours", "d": "imported"}


def test_an_import_that_may_have_moved_and_changed_unseen_is_doubtful(ledger, private):
    ledger.settle(state(2, a=MINE, d={"name": "changed"}), command(), private=private)
    assert owners(ledger) == {"a": "ours", "d": "doubtful"}


def test_what_replaces_an_import_is_ours_and_what_it_deposed_is_not(ledger, private):
    both = [{"attributes": {"name": "new"}, "status": "tainted"}, {"attributes": THEIRS, "deposed": "00"}]
    ledger.settle(state(2, a=MINE, b=both), command(event("apply_errored", "b"), ok=False), private=private)
    assert owners(ledger) == {"a": "ours", "b": "ours", "b-deposed": "imported"}


def test_a_failed_replacement_that_restores_an_import_leaves_it_imported(ledger, private):
    ledger.settle(state(2, a=MINE, b=THEIRS), command(event("apply_errored", "b"), ok=False), private=private)
    assert owners(ledger)["b"] == "imported"


def test_an_import_stays_imported_in_a_state_that_never_recorded_its_replacement(private):
    ledger, theirs = Ledger(), state(1, b={"id": "theirs"})
    ledger.settle(theirs, command(imports={"x.b": ""}), private=private)
    ledger.settle(theirs, command(created("b", "new"), ok=False), private=private)
    assert owners(ledger) == {"b": "imported"}


def test_what_appears_between_commands_is_never_ours(ledger, private):
    ledger.review(state(2, a=MINE, b=THEIRS, c={"id": "new"}), {}, private=private)
    assert owners(ledger)["c"] == ("doubtful" if private else "foreign")


def test_another_object_at_our_address_is_not_ours_unless_a_command_of_ours_may_have_made_it(ledger, private):
    ledger.settle(state(2, a={"id": "next"}, b=THEIRS), Evidence(unseen_creates=True), private=private)
    assert owners(ledger)["a"] == ("ours" if private else "doubtful")
    ledger.review(state(3, a={"id": "by hand"}, b=THEIRS), {}, private=private)
    assert owners(ledger)["a"] == "doubtful"


@pytest.mark.parametrize(("literal", "owner"), [("new", "imported"), ("other", "doubtful"), ("", "doubtful")])
def test_what_appears_unseen_where_a_block_imports_is_never_ours(literal, owner):
    ledger = Ledger(lineage="ours")
    ledger.review(state(1, c={"id": "new"}), {"x.c": literal}, private=True)
    assert owners(ledger) == {"c": owner}


@pytest.mark.parametrize(("kept", "owner"), [(False, "imported"), (True, "doubtful")])
def test_a_state_of_another_lineage_is_not_ours(kept, owner):
    ledger = Ledger(lineage="ours")
    ledger.review(state(9, "other", a=MINE), {}, private=True, kept=kept)
    assert owners(ledger) == {"a": owner}


def test_a_namesake_in_another_backend_is_foreign_and_ours_is_reported():
    ledger = Ledger()
    ledger.settle(state(1, a=MINE), command(event("apply_complete", "a")), private=False)
    ledger.review(state(9, "other", a=MINE), {}, private=False)
    assert (owners(ledger), list(ledger.unaccounted)) == ({"a": "foreign"}, ["x.a"])


def test_a_create_is_no_proof_for_an_object_with_another_id_in_a_shared_state():
    ledger, created = Ledger(), event("apply_complete", "a", id_key="id", id_value="mine")
    ledger.settle(state(1, a={"id": "other"}), command(created), private=False)
    assert owners(ledger) == {"a": "doubtful"}


def test_a_released_object_is_still_reported_while_another_has_its_id():
    ledger = Ledger()
    ledger.settle(state(1, a=MINE, b=MINE), command(created("a", "mine"), created("b", "mine")), private=True)
    ledger.settle(state(2, b=MINE), command(released={"x.a"}), private=True)
    ledger.settle(state(3, b=MINE), command(event("apply_complete", "b")), private=True)
    assert [was.address for was in ledger.released] == ["x.a"]


@pytest.mark.parametrize(("returning", "owner"), [(MINE, "ours"), ({**MINE, "region": "elsewhere"}, "imported")])
def test_only_the_very_object_that_was_released_is_ours_when_imported(ledger, private, returning, owner):
    ledger.settle(state(2, b=THEIRS), command(released={"*"}), private=private)
    ledger.settle(state(3, b=THEIRS, c=returning), command(imports={"x.c": ""}), private=private)
    assert (owners(ledger)["c"], bool(ledger.released)) == (owner, owner != "ours")


DELETE, RAN, FAILED = (
    event("apply_start", "a", "delete"),
    event("provision_start", "a"),
    event("provision_errored", "a"),
)


@pytest.mark.parametrize(
    ("commands", "reported"),
    [
        ([[DELETE, RAN]], None),
        ([[DELETE]], "the engine skipped its"),
        ([[DELETE, event("apply_start", "a"), RAN]], "the engine skipped its"),
        ([[DELETE, RAN, FAILED, RAN]], "provisioner failed"),
        ([[DELETE, RAN, FAILED], [DELETE, RAN]], None),
        # The engine was killed before it saved the state, and the next refresh finds the object gone.
        ([[DELETE, RAN], []], None),
        ([[]], "the engine skipped its"),
    ],
)
def test_an_object_that_goes_without_its_destroy_time_provisioner_is_named(ledger, private, commands, reported):
    ledger.provisioned = ["x.a"]
    for events in commands[:-1]:
        ledger.settle(state(1, a=MINE, b=THEIRS), command(*events), private=private)
    ledger.settle(state(2, b=THEIRS), command(*commands[-1]), private=private)
    assert reported in str(ledger.unaccounted["x.a"]) if reported else not ledger.unaccounted


def test_an_object_that_its_lifecycle_forgets_is_named(ledger, private):
    ledger.settle(
        state(2, b=THEIRS), command(event("planned_change", "a", "forget"), abandoned={"x.a"}), private=private
    )
    assert ledger.unaccounted == {"x.a": LossCause(LossReason.FORGOTTEN, "x mine")}
    assert str(ledger.unaccounted["x.a"]) == "x mine has `destroy = false`, so the engine only forgot it"


def test_a_forgotten_predecessor_is_named_although_its_address_is_taken_again(ledger, private):
    replaced = command(event("apply_complete", "a"), abandoned={"x.a"})
    ledger.settle(state(2, a={"id": "next"}, b=THEIRS), replaced, private=private)
    assert (list(ledger.unaccounted), owners(ledger)["a"]) == (["x.a"], "ours")


class Books:
    """An entry with one ledger, and a folder for the output of its commands."""

    def __init__(self, ledger, folder, private):
        self.ledger, self.folder, self.private, self.numbers = ledger, folder, private, map(str, itertools.count())
        self.entry = Entry("id", "stack", "test", "source", str(folder), {}, "tree", ledgers=[ledger])

    def lost_after(self, after, *commands, ending="ok", name="apply", **known):
        """The addresses that are lost once these commands, each a list of events, have left the state `after`."""
        for events, number in zip(commands, self.numbers, strict=False):
            lines = [json.dumps({"@level": "info", **each}) + "\n" for each in events]
            write(self.folder, {f"commands/{number}.out": "".join(lines)})
            self.ledger.intents[number] = Intent(name, None, 7, ending=ending, **known)
        settle(self.entry, self.ledger, after, self.folder, private=self.private)
        return [address for loss in self.entry.losses for address in loss.unrecorded]


@pytest.fixture
def books(ledger, private, tmp_path):
    return Books(ledger, tmp_path, private)


def at(second, *events):
    """Each command in the books begins at 7."""
    return [{**each, "@timestamp": f"1970-01-01T00:00:0{second}Z"} for each in events]


def created(name, id):
    return event("apply_complete", name, id_key="id", id_value=id)


def test_a_replacement_whose_provider_died_is_lost_although_its_predecessor_is_back(books):
    died = {"type": "diagnostic", "diagnostic": {"summary": "Plugin did not respond", "address": "x.a"}}
    events = [event("apply_start", "a"), event("apply_errored", "a"), died]
    assert books.lost_after(state(2, a=MINE, b=THEIRS), events, ending="failed") == ["x.a"]


@pytest.mark.parametrize(("second_saw", "lost"), [("mine", ["x.a"]), ("one", [])], ids=["overwritten", "replaced"])
def test_of_two_overlapping_replacements_the_first_is_lost_unless_the_second_saw_it(books, second_saw, lost):
    def replacing(old, new):
        return [created("a", new), event("apply_start", "a", "delete", id_key="id", id_value=old)]

    commands = [replacing("mine", "one"), replacing(second_saw, "two")]
    assert books.lost_after(state(3, a={"id": "two"}, b=THEIRS), *commands) == lost


@pytest.mark.parametrize(("first", "lost"), [(6, []), (8, ["x.a"])], ids=["one after the other", "overlapping"])
def test_deleting_a_predecessor_with_the_same_id_does_not_answer_for_another_commands_create(books, first, lost):
    replacing = [created("a", "mine"), event("apply_start", "a", "delete", id_key="id", id_value="mine")]
    after = state(3, a={**MINE, "name": "new"}, b=THEIRS)
    assert books.lost_after(after, at(first, *replacing), at(9, *replacing)) == lost


def test_one_object_does_not_answer_for_two_overlapping_creates_with_its_id(books):
    twice = [[created("c", "same")]] * 2
    assert books.lost_after(state(2, a=MINE, b=THEIRS, c={"id": "same"}), *twice) == ["x.c"]


@pytest.mark.parametrize("last", [event("apply_start", "a"), created("a", "mine")], ids=["begun", "complete"])
@pytest.mark.parametrize(
    ("made", "refreshed", "lost"),
    [(8, 7, ["x.a"]), (8, 9, ["x.a"]), (6, 9, [])],
    ids=["met before", "already running", "begun after"],
)
def test_a_command_that_met_a_namesake_answers_only_for_a_create_before_it_began(books, last, made, refreshed, lost):
    refresh = at(refreshed, event("refresh_start", "a", id_key="id", id_value="mine"))
    assert books.lost_after(state(1, a=MINE, b=THEIRS), at(made, last), refresh, ending=None) == lost


def test_a_lost_object_is_not_taken_for_its_predecessor_with_the_same_id(books):
    assert books.lost_after(state(1, a=MINE, b=THEIRS), [created("a", "mine")], ending=None) == ["x.a"]
    assert books.lost_after(state(2, a=MINE, b=THEIRS), [], name="refresh") == ["x.a"]


def test_a_lost_object_is_not_taken_for_a_predecessor_that_moves_to_its_address(books):
    assert books.lost_after(state(1, a=MINE, b=THEIRS), [created("c", "mine")], ending=None) == ["x.c"]
    assert books.lost_after(state(2, c=MINE, b=THEIRS), [], name="state mv") == ["x.c"]


@pytest.mark.parametrize("shows", ["events", "nothing"])
def test_a_lost_object_is_not_taken_for_its_successor_with_the_same_id(books, shows):
    assert books.lost_after(state(1, a=MINE, b=THEIRS), [created("c", "new")], ending=None) == ["x.c"]
    events = [created("c", "new")] if shows == "events" else []
    assert books.lost_after(state(2, a=MINE, b=THEIRS, c={"id": "new"}), events, shows=shows) == ["x.c"]
    assert books.lost_after(state(3, a=MINE, b=THEIRS, c={"id": "new"}), [], name="refresh") == ["x.c"]


@pytest.mark.parametrize("name", ["import", "state push"])
@pytest.mark.parametrize(("id", "lost", "owner"), [("new", [], "ours"), ("other", ["x.c"], "imported")])
def test_a_lost_object_that_is_brought_back_is_ours_and_no_longer_lost(books, name, id, lost, owner):
    books.lost_after(state(1, a=MINE, b=THEIRS), [created("c", "new")], ending=None)
    assert books.lost_after(state(2, a=MINE, b=THEIRS, c={"id": id}), [], name=name, imports={"x.c": ""}) == lost
    assert owners(books.ledger)["c"] == owner


def test_an_object_that_is_brought_back_makes_up_for_one_loss_with_its_id(books):
    for _ in range(2):
        books.lost_after(state(1, a=MINE, b=THEIRS), [created("c", "same")], ending=None)
    after = state(2, a=MINE, b=THEIRS, c={"id": "same"})
    assert books.lost_after(after, [], name="state push", known_ours=["x.c"]) == ["x.c"]


@pytest.mark.parametrize("last", [event("apply_start", "c"), created("c", "mine")], ids=["begun", "complete"])
@pytest.mark.parametrize("deposed", [{}, {"deposed": "00"}], ids=["moved", "deposed"])
def test_a_predecessor_that_was_only_moved_or_deposed_does_not_stand_for_a_killed_create(books, last, deposed):
    moved = event("planned_change", "c", "replace", previous_resource={"addr": "x.a"})
    midway = state(2, b=THEIRS, c=[{"attributes": MINE, **deposed}])
    assert books.lost_after(midway, [moved, last], ending=None) == ["x.c"]


@pytest.mark.parametrize(
    ("serial", "ending", "lost"), [(1, "ok", []), (2, "failed", []), (1, "failed", ["x.a"]), (2, None, ["x.a"])]
)
def test_an_object_made_again_just_as_it_was_is_recorded_only_if_the_state_was_saved(books, serial, ending, lost):
    assert books.lost_after(state(serial, a=MINE, b=THEIRS), [created("a", "mine")], ending=ending) == lost


@pytest.mark.parametrize(
    ("serial", "commands", "newer"),
    [(1, 1, ["old", "new"]), (1, 2, ["old", "new"]), (1, 0, ["old"]), (2, 1, ["new"]), (2, 2, []), (2, 0, [])],
)
def test_a_stored_state_overtakes_the_refused_states_of_all_commands_but_its_own(serial, commands, newer):
    intents = {str(number): Intent("apply", None, 0) for number in range(commands)}
    ledger = Ledger(serial=1, intents=intents, unsaved={"old": True, "overtaken": False})
    ledger.note_unsaved(state(serial), ["old", "overtaken", "new"])
    assert {digest for digest, is_newer in ledger.unsaved.items() if is_newer} == set(newer)


def test_receipts_are_deleted_after_all_that_could_depend_on_them():
    spans = {1: (0, 1), 2: (0, 5), 3: (2, 3), 4: (4, 6), 5: (4, 7)}
    receipts = [Receipt(n, "", "", "x", 0, b"", b"", b"", *span, (), False) for n, span in spans.items()]
    assert [{receipt.number for receipt in wave} for wave in waves(receipts)] == [{2, 4, 5}, {3}, {1}]


@pytest.mark.parametrize("key", [None, 0, "a.b[0]", 'q"\\U0001${x}%{y}\n', "\U000e0001é"])
@pytest.mark.parametrize("module", ["", 'module.m["a.b"].module.n[0]'])
def test_an_address_is_taken_apart(module, key):
    assert parts_of(with_key(f"{module}.x.name".lstrip("."), key)) == (module, "name", key)
