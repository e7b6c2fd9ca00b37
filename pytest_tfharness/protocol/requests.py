"""Each request that pytest can make of the supervisor, with the type of its reply.

`workspace` is always a workspace's id.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

import msgspec

from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.engine.statefile import selected_workspace
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.group import Group
from pytest_tfharness.model.errors import HarnessError
from pytest_tfharness.model.settings import Settings
from pytest_tfharness.protocol.replies import Activity, Outcome, Routing, ServerStatus, StoredState, TeardownReport
from pytest_tfharness.relay.records import Call

T = TypeVar("T")


@dataclass(frozen=True)
class Start:
    """What the supervisor reads first, from its stdin. `socket` and `lock` are descriptors that it inherits."""

    settings: Settings
    group: Group
    socket: int
    lock: int
    parent: int


@dataclass(frozen=True)
class Answer:
    """The supervisor's word on request `number`. `launched` is no answer yet: the engine has started."""

    number: int = 0
    value: Any = None
    error: HarnessError | None = None
    launched: bool = False


class Request(msgspec.Struct, Generic[T], frozen=True):
    """No dataclass: each takes a millisecond to define, in both processes, before the first command can start."""

    def answer(self, value: T) -> Answer:
        """This is how mypy checks a reply's type at the supervisor's end."""
        return Answer(value=value)


# This is in the name of our copy of each variables file that the user wrote.
USERS_FILE = ".given."
# The text of override blocks, by their module's folder from the root module.
Overrides = Mapping[str, str]


@dataclass(frozen=True)
class Context:
    """Where and with what the engine runs. `var_files` are paths from the workspace's folder."""

    root: Path
    env: Mapping[str, str]
    var_files: Sequence[str] = ()
    # The files that features need for the command, as `DestroyInputs` has them.
    attachments: Mapping[str, str] = field(default_factory=dict)
    # The environment that a program which runs around the engine was given, if `env` comes from such a program.
    given_to_wrapper: Mapping[str, str] | None = None
    # The state file for each key of `remote_states=`.
    remote_states: Mapping[str, str] = field(default_factory=dict)
    # They are in the copy only while the command runs, and are never stored.
    overrides: Sequence[Overrides] = field(default=(), repr=False)

    @property
    def original_env(self) -> Mapping[str, str]:
        return self.given_to_wrapper or self.env

    @property
    def named_workspace(self) -> str:
        return selected_workspace(self.root, self.env)

    def in_workspace(self, named: str) -> Context:
        return self if self.named_workspace == named else replace(self, env={**self.env, "TF_WORKSPACE": named})


class Register(Request[None], frozen=True):
    """Hands a new entry over. From then on only the supervisor has it."""

    entry: Entry
    env: Mapping[str, str]
    # Whether the stack must use each name that the workspace itself is to mock.
    checks_names: bool = False


class RunCommand(Request[list[Outcome]], frozen=True):
    """Answered with the outcome of any `init` that it needed, and then its own. `number` names its output files."""

    workspace: str
    number: str
    spec: CommandSpec
    context: Context
    timeout: float | None = None
    # The names in the environment that the test set itself.
    chosen: Sequence[str] = ()
    # For teardown's `state push`: the addresses at which it adds objects that are ours.
    known_ours: Sequence[str] = ()
    needs: Sequence[str] = ()
    # The same for stacks that are applied together, as a graph.
    batch: float | None = None
    # Run nothing but our own `init`. If the command is `get`, run only the part that fetches modules.
    init_only: bool = False
    # For a plan: its file, if `show -json` is to read that afterwards.
    show: Path | None = None
    # True if features are to add all that they can see to its outcome.
    detailed: bool = False
    # True if the test goes on meanwhile, and so can follow the command's output and its state.
    background: bool = False
    # True if a feature in the test's process has a say in it, and so may fail what the engine would pass.
    reviewed: bool = False


class ReadState(Request[StoredState | None], frozen=True):
    """Answered with None if the state is still that of `version`."""

    workspace: str
    context: Context
    version: int


class StopCommand(Request[None], frozen=True):
    """`request` is the number of the request that started it."""

    request: int
    kill: bool = False


class StopAll(Request[None], frozen=True):
    """Interrupts every command but teardown's. `overdue` is the reason, if time ran out."""

    overdue: str | None = None


class ListActivity(Request[list[Activity]], frozen=True):
    pass


class SwapSource(Request[None], frozen=True):
    """Makes the folder `incoming` the workspace's copy, with its root module at `root` inside it."""

    workspace: str
    incoming: Path
    root: Path
    top: Path | None
    env: Mapping[str, str]


class ForgetUnrecorded(Request[None], frozen=True):
    workspace: str
    addresses: Sequence[str]


class NoteProbe(Request[None], frozen=True):
    """The test has a probe, which will look at what a teardown has done."""

    workspace: str


class ListSpared(Request[list[str]], frozen=True):
    """Answered with the addresses that teardown will not destroy."""

    workspace: str


class ListSecrets(Request[list[str]], frozen=True):
    """Answered with the secrets that only the supervisor has seen so far."""

    workspace: str


class Share(Request[Entry], frozen=True):
    workspace: str
    key: str


class TearDown(Request[list[TeardownReport]], frozen=True):
    """`extent` takes the "shared" stacks too, once no other process can want them, or "everything"."""

    workspaces: Sequence[str]
    keep: bool = False
    extent: Literal["shared", "everything"] | None = None


class ListCalls(Request[list[Call]], frozen=True):
    workspace: str


class FindRouting(Request[Routing], frozen=True):
    workspace: str
    provider: str


class ArmFault(Request[None], frozen=True):
    """`owner` is a workspace or a state server. The other fields are those of a `ArmedFault`."""

    name: str
    owner: str
    effect: Literal["hold", "fail", "crash"]
    labels: frozenset[str] = frozenset()
    nth: int = 1
    message: str = ""
    status: int = 500


class AwaitFault(Request[bool | None], frozen=True):
    """Answered with True once a call has sprung it, False if none can any more, and None if none has yet."""

    name: str
    timeout: float


class ReleaseFault(Request[None], frozen=True):
    name: str


class InspectServer(Request[ServerStatus], frozen=True):
    server: str
    start: bool = False


class StartProvider(Request[dict[str, Any]], frozen=True):
    """Answered with the provider's entries for TF_REATTACH_PROVIDERS."""

    name: str
    binary: Path
    delve: int | None
    env: Mapping[str, str]


class StopService(Request[None], frozen=True):
    """Stops a state server, or a provider that `StartProvider` started."""

    name: str
