"""The record of one state: whose each object in it is, and how to destroy those that are ours.

`destroy` exits 0 on an empty or partial state, so its success proves nothing by itself.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from pytest_tfharness.journal.causes import LossCause, LossReason
from pytest_tfharness.journal.evidence import Evidence, among
from pytest_tfharness.journal.ownership import Attribution, Owner, Tracked
from pytest_tfharness.model.addresses import without_keys
from pytest_tfharness.model.state import State


@dataclass
class DestroyInputs:
    """How to destroy what a command made: its configuration and variables. Paths are from the entry's folder."""

    generation: int = 0
    root: str = ""
    snapshot: str | None = None
    var_files: list[str] = field(default_factory=list)
    fingerprint: dict[str, str] = field(default_factory=dict)
    # Whether its command provisioned. Until one has, any command's inputs are better than none.
    has_applied: bool = False
    # The `-test-directory` of a `test`, whose helper modules can need more providers.
    tests: str | None = None
    # The files that features need for the command, each by a name of the feature's choosing.
    attachments: dict[str, str] = field(default_factory=dict)
    # The state file for each key of `remote_states=`.
    remote_states: dict[str, str] = field(default_factory=dict)

    def same_as(self, other: DestroyInputs) -> bool:
        return replace(self, has_applied=other.has_applied) == other


@dataclass
class Drop:
    """What we created and one command of the test took out of the state. Teardown puts it back to destroy it."""

    # The file that has the state as it was before that command, and the inputs that made that state.
    state: str
    inputs: DestroyInputs
    # The resources, without keys, that had a destroy-time provisioner then.
    provisioned: list[str] = field(default_factory=list)
    objects: list[Tracked] = field(default_factory=list)
    # The addresses of those that even a delete only takes out of the state, as it does under `skip_destroy`.
    kept: list[str] = field(default_factory=list)


@dataclass
class Intent:
    """A command that could change the state, written before it starts and removed when it is accounted for."""

    command: str
    inputs: DestroyInputs | None
    started: float
    # These become the fields of its `Evidence`.
    imports: dict[str, str] = field(default_factory=dict)
    known_ours: list[str] = field(default_factory=list)
    abandoned: list[str] = field(default_factory=list)
    # How much its output shows of what it creates: "events", only its "plan", or "nothing".
    shows: str = "events"
    # The number of the command that made the plan which it applies.
    plan: str | None = None
    # How it ended: "ok", "failed", or None if it was killed or has not ended.
    ending: str | None = None
    # For one that could drop objects: where they are to be recorded.
    drop: Drop | None = None


@dataclass
class Ledger:
    """`workspace` is the engine's named workspace, which can have several ledgers if its backend changes."""

    workspace: str = "default"
    lineage: str = ""
    serial: int = 0
    # By a digest of each file in which the engine left a state that it failed to store: whether that is known to be
    # newer than the stored state.
    unsaved: dict[str, bool] = field(default_factory=dict)
    inputs: DestroyInputs | None = None
    # By the command's number.
    intents: dict[str, Intent] = field(default_factory=dict)
    # What the state held when we last looked.
    objects: list[Tracked] = field(default_factory=list)
    # What may exist without being in the state, by address, and why we think so.
    unaccounted: dict[str, LossCause] = field(default_factory=dict)
    # The objects of ours that the last teardown's providers were not shown to reach, by address, and why not.
    unreached: dict[str, str] = field(default_factory=dict)
    # The addresses that the user has said to stop reporting: doubtful, unreached, or with a failing provisioner.
    forgiven: list[str] = field(default_factory=list)
    dropped: list[Drop] = field(default_factory=list)
    # What we created and the user then took out of the state by hand, in order to keep it.
    released: list[Tracked] = field(default_factory=list)
    # The resources, without keys, whose objects are owed a destroy-time provisioner.
    provisioned: list[str] = field(default_factory=list)
    # For each object that is still in the state after its destroy-time provisioners ran: whether none of them failed.
    provisioner_ran: dict[str, bool] = field(default_factory=dict)
    # For each object that has moved since a command last worked on it: its earlier addresses, the latest first.
    moved_from: dict[str, list[str]] = field(default_factory=dict)
    # Deposed objects that teardown has taken out of the state for a while: each one's address, by its file.
    set_aside: dict[str, str] = field(default_factory=dict)
    # The addresses of imports that count as ours only by `destroy_imported`, and so keep their protections.
    adopted: list[str] = field(default_factory=list)
    # Format 1 took an object for ours unless it saw an import, so such a ledger's proof is still to be found.
    unproven: bool = False
    deposed_imports: list[str] = field(default_factory=list)

    def addresses(self, *owners: Owner) -> list[str]:
        return list(dict.fromkeys(found.address for found in self.objects if found.owner in owners))

    def created(self) -> list[Tracked]:
        return [found for found in self.objects if found.owner == "ours" and found.address not in self.adopted]

    def left_the_state(self) -> list[Tracked]:
        """The objects of ours that have left the state and still exist."""
        return [*(was for drop in self.dropped for was in drop.objects), *self.released]

    def failing_provisioners(self) -> list[str]:
        return [address for address, passed in self.provisioner_ran.items() if not passed]

    def reassign(self, old: Owner, new: Owner) -> None:
        self.adopted += self.addresses(old)
        self.objects = [replace(found, owner=new) if found.owner == old else found for found in self.objects]

    def moves_back(self, provisioned: Collection[str]) -> dict[str, str]:
        """Where to move each object of ours that has left the address of its destroy-time provisioner."""
        taken, spared = {found.address for found in self.objects}, self.addresses("imported", "foreign", "doubtful")
        moves: dict[str, str] = {}
        for address, earlier in self.moved_from.items():
            homes = [home for home in earlier if among(provisioned, home) and home not in taken]
            if homes and address not in spared and not among(provisioned, address):
                moves[address] = homes[0]
                taken.add(homes[0])
        return moves

    def by_engine(self, state: State) -> bool:
        """Whether the state is a later one of the same lineage. The engine raises the serial with each change."""
        return state.lineage == self.lineage and state.serial > self.serial

    def lost_from(self, state: State) -> list[Tracked]:
        """What has vanished from the state other than by the engine's hand."""
        return [] if self.by_engine(state) else [found for found in self.objects if found.address not in state]

    def note_unsaved(self, state: State, digests: Collection[str]) -> None:
        """Take in the files of unsaved states that are there now, before the ledger takes in `state`.

        A command's own refused write comes after those that it got stored. Among several commands the order is unknown.
        """
        if stored := state.serial != self.serial:
            self.unsaved = dict.fromkeys(self.unsaved, False)
        is_newer = len(self.intents) == 1 if stored else bool(self.intents)
        self.unsaved = dict.fromkeys(digests, is_newer) | self.unsaved

    def review(self, state: State, imports: dict[str, str], *, private: bool, kept: bool = False) -> None:
        """Take in what happened to the state between our commands.

        `imports` are the configuration's. In a workspace that was `kept`, the user may have run the engine by hand.
        """
        other_lineage = self.lineage not in ("", state.lineage)
        lost = self.objects if other_lineage and not private else self.lost_from(state)
        self.unaccounted |= {
            was.address: LossCause(LossReason.VANISHED, str(was)) for was in lost if was.owner == "ours"
        }
        evidence = Evidence(imports=imports if private else {})
        if not private and other_lineage:
            self.objects = []
        elif private and other_lineage and not kept:
            evidence.supplied = True
        elif private and not self.by_engine(state) and not (kept and not self.lineage):
            # Someone wrote the file, and may have taken what is in it from anywhere.
            evidence.imports = {"*": ""}
        self.settle(state, evidence, private=private)

    def settle(self, state: State, evidence: Evidence, *, private: bool, drop: Drop | None = None) -> list[Tracked]:
        """Take in what our commands did. Returns the objects that they brought into the state without creating them.

        What they took out of it is added to `drop`.
        """
        attribution = Attribution(self.objects, state, evidence, self.left_the_state(), private=private)
        brought_in = [found for found in attribution.newcomers if not evidence.may_have_created(found.address)]
        self._strike_off([found for found in brought_in if found.owner == "ours"])
        self.provisioner_ran |= evidence.provisioned
        for was in (was for was in attribution.vanished if was.owner == "ours"):
            address = evidence.moves.get(was.address, was.address)
            forgotten = address not in evidence.deleted
            if forgotten and among(evidence.abandoned, address):
                self.unaccounted[address] = LossCause(LossReason.FORGOTTEN, str(was))
            elif (forgotten and among(evidence.released, address)) or (drop and was.address in drop.kept):
                (drop.objects if drop else self.released).append(was)
            elif evidence.witnessed and evidence.shows_provisioners:
                self._check_provisioner(was, address)
        self.dropped += [drop] if drop and drop.objects else []
        self.objects, self.lineage, self.serial = attribution.objects, state.lineage, state.serial
        remains = {found.address for found in self.objects} - evidence.created.keys()
        self.provisioner_ran = {address: ok for address, ok in self.provisioner_ran.items() if address in remains}
        self._note_moves(attribution.moved_from, state, evidence)
        return brought_in

    def _strike_off(self, returned: list[Tracked]) -> None:
        """Two objects can have one id, so each that is back in the state makes up for only one that had left it."""
        groups = [*(drop.objects for drop in reversed(self.dropped)), self.released]
        for found in returned:
            alike = [(group, was) for group in groups for was in group if was.is_same(found)]
            if alike:
                group, was = max(alike, key=lambda pair: pair[1].address == found.address)
                group.remove(was)
        self.dropped = [drop for drop in self.dropped if drop.objects]

    def _check_provisioner(self, was: Tracked, address: str) -> None:
        """Record a gone object whose destroy-time provisioner did not pass: it may be all that removes something."""
        places = [address, was.address, *self.moved_from.get(was.address, ())]
        if not any(without_keys(place) in self.provisioned for place in places) or address in self.forgiven:
            return
        passed = None if was.deposed else self.provisioner_ran.get(address)
        if not passed:
            reason = LossReason.PROVISIONER_FAILED if passed is False else LossReason.PROVISIONER_SKIPPED
            self.unaccounted.setdefault(address, LossCause(reason, str(was)))

    def _note_moves(self, moved_from: dict[str, str], state: State, evidence: Evidence) -> None:
        """A command that works on an object leaves a configuration that knows it by its present address."""
        latest = {new: [old, *self.moved_from.get(old, [])] for new, old in moved_from.items()}
        self.moved_from = {
            address: earlier
            for address, earlier in (self.moved_from | latest).items()
            if address in state and address not in evidence.touched and address not in evidence.created
        }
