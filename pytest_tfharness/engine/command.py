"""What a command means, worked out once from its words and from `TF_CLI_ARGS*`."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from pytest_tfharness.model.engine import Engine, is_tofu
from pytest_tfharness.model.errors import UsageError, positive, strings

Flags = tuple[tuple[str, str], ...]

_GROUPS = {"state", "workspace", "providers", "metadata"}
_NEED_NO_INIT = {"", "fmt", "get", "init", "login", "logout", "metadata functions", "version"}
_FETCH = {"get", "init", "login", "logout", "providers lock", "providers mirror"}
_CHANGE_FOLDER = {"get", "init", "providers lock", "workspace delete", "workspace new", "workspace select"}
_READ = {"console", "graph", "modules", "output", "plan", "query", "show", "validate", "workspace list"}
_READ |= {"providers", "providers mirror", "providers schema", "workspace show"}
_READ |= {"state identities", "state list", "state pull", "state show"}
_EDIT_STATE = {"state mv", "state push", "state replace-provider", "state rm", "taint", "untaint"}
_KEEP_STATE = _NEED_NO_INIT | _CHANGE_FOLDER | _READ | {"force-unlock", "test"}
_EVALUATE = {"apply", "console", "destroy", "import", "plan", "query", "refresh", "test"}
# These take variables only for a module's source or version; with OpenTofu, for a backend or encryption too.
_CONST_IN_TERRAFORM = {"get", "graph", "init", "modules", "show", "taint", "validate", "state pull"}
_CONST_IN_TERRAFORM |= {"providers", "providers lock", "providers mirror", "providers schema"}
_CONST_IN_TERRAFORM |= {"state mv", "state push", "state replace-provider", "state rm"}
_EARLY_IN_TOFU = (_READ | _EDIT_STATE | _CHANGE_FOLDER | {"force-unlock"}) - {"modules", "state identities"}
_FLAG_WITH_VALUE = re.compile(
    r"(var|target|exclude)(-file)?|(state|backup)(-out)?|replace|parallelism|lock-timeout|out|generate-config-out"
    r"|config|filter|test-directory|junit-xml|cloud-run|json-into|deprecation|backend-config|plugin-dir|from-module"
    r"|lockfile|id|platform|(fs|net)-mirror|plan|type"
)
_FALSE = {"0", "f", "F", "false", "FALSE", "False"}


@dataclass(frozen=True)
class CommandSpec:
    """`name` is such as "apply" or "state mv"; it is empty for a request for help."""

    words: tuple[str, ...]
    name: str
    # The flags from `TF_CLI_ARGS*` and from the words, without dashes. The engine reads them in that order, so the
    # command's own win.
    env_flags: Flags
    own_flags: Flags
    operands: tuple[str, ...]
    # For the apply or show of a saved plan: the command that made the plan, if that was ours.
    planned_by: CommandSpec | None = None

    @classmethod
    def parse(cls, words: Sequence[str], env: Mapping[str, str] = {}) -> CommandSpec:
        name = subcommand(words)
        from_env = []
        for variable in (f"TF_CLI_ARGS_{re.sub('[ -]', '_', name)}", "TF_CLI_ARGS"):
            try:
                from_env += shlex.split(env.get(variable, ""))
            except ValueError as error:
                raise UsageError(f"{variable} cannot be split into words: {error}.") from None
        env_flags, env_operands = _split(from_env)
        own_flags, operands = _split(words[len(name.split()) :])
        asks_for_help = any(flag in ("help", "h") for flag, _ in own_flags)
        return cls(tuple(words), "" if asks_for_help else name, env_flags, own_flags, env_operands + operands)

    def value(self, flag: str) -> str | None:
        return dict(self.env_flags + self.own_flags).get(flag)

    def is_on(self, flag: str) -> bool:
        return self.value(flag) not in (None, *_FALSE)

    def of_saved_plan(self, plan: CommandSpec) -> CommandSpec:
        return replace(self, planned_by=plan)

    @property
    def saved_plan(self) -> str | None:
        """The file of the plan that it applies."""
        return self.operands[-1] if self.name == "apply" and self.operands else None

    @property
    def needs_init(self) -> bool:
        return self.name not in _NEED_NO_INIT

    @property
    def fetches(self) -> bool:
        """Whether it talks to registries, and runs nothing of the stack."""
        return self.name in _FETCH

    @property
    def configures(self) -> bool:
        """Whether it may configure providers and run programs. A command that we do not know is assumed to."""
        return self.evaluates or not self.known

    @property
    def changes_folder(self) -> bool:
        return self.name in _CHANGE_FOLDER

    @property
    def changes_state(self) -> bool:
        """Whether it may change the state. A command that we do not know is assumed to."""
        return self.name not in _KEEP_STATE

    @property
    def provisions(self) -> bool:
        """Whether it has providers act on the state's objects, so that its variables say where those are."""
        return self.changes_state and self.name not in _EDIT_STATE

    @property
    def known(self) -> bool:
        return self.name in _KEEP_STATE | _EDIT_STATE | _EVALUATE

    @property
    def creates(self) -> bool:
        """Whether it may create objects. A command that we do not know is assumed to."""
        return self.has_own_state or not self.known or (self.name == "apply" and not self.destroys)

    @property
    def has_own_state(self) -> bool:
        """Whether it runs several plans and applies on a state in its memory, and leaves the workspace's alone."""
        return self.name == "test"

    @property
    def quiet(self) -> bool:
        """Whether it prints nothing of what it does to each resource."""
        return self.is_on("concise") and not self.is_on("json")

    @property
    def evaluates(self) -> bool:
        """Whether it needs a value for every variable."""
        return self.name in _EVALUATE

    @property
    def applies(self) -> bool:
        return self.name in ("apply", "destroy")

    @property
    def destroys(self) -> bool:
        return self.name == "destroy" or (self.planned_by or self).is_on("destroy")

    @property
    def refresh_only(self) -> bool:
        return (self.planned_by or self).is_on("refresh-only")

    @property
    def whole(self) -> bool:
        """Whether it is known to cover the whole configuration, in the workspace's own state."""
        if self.saved_plan:
            return self.planned_by is not None and self.planned_by.whole
        narrowing = ("target", "target-file", "exclude", "exclude-file", "state", "state-out")
        return not self.refresh_only and all(self.value(flag) is None for flag in narrowing)

    @property
    def reads_other_files(self) -> bool:
        """Whether it reads a plan or a state that is not ours, and so may meet any resource type."""
        opens_file = self.name in ("apply", "show") and bool(self.operands or self.value("plan"))
        return (opens_file and self.planned_by is None) or self.value("state") is not None

    def takes_variables(self, engine: Engine, *, has_const: bool) -> bool:
        if self.evaluates:
            return True
        return self.name in _EARLY_IN_TOFU if is_tofu(engine) else has_const and self.name in _CONST_IN_TERRAFORM

    def argv(self, flags: Sequence[str]) -> list[str]:
        """`flags` go right after the subcommand: the engine ignores any that follow an operand."""
        length = len(subcommand(self.words).split())
        return [*self.words[:length], *flags, *self.words[length:]]


def subcommand(words: Sequence[str]) -> str:
    if not words or words[0].startswith("-"):
        return ""
    grouped = words[0] in _GROUPS and len(words) > 1 and not words[1].startswith("-")
    return " ".join(words[: 2 if grouped else 1])


def _split(words: Sequence[str]) -> tuple[Flags, tuple[str, ...]]:
    """The flags and the operands.

    As in Go, a flag has one dash or two, is `-name=value` or `-name value`, and never follows the first operand.
    """
    flags, rest = [], list(words)
    while rest and rest[0].startswith("-") and rest[0] != "-":
        name, joined, value = rest.pop(0).lstrip("-").partition("=")
        if not name:
            break
        if not joined:
            value = rest.pop(0) if rest and _FLAG_WITH_VALUE.fullmatch(name) else "true"
        flags.append((name, value))
    return tuple(flags), tuple(rest)


def planning_flags(
    targets: str | Iterable[str] = (),
    replace: str | Iterable[str] = (),
    refresh_only: bool = False,
    refresh: bool = True,
    parallelism: int | None = None,
    *,
    destroy: bool = False,
) -> list[str]:
    """The flags for the arguments that `plan`, `apply` and `destroy` have in common."""
    flags = [f"-target={address}" for address in strings(targets, "targets")]
    if not flags and targets not in ((), None):
        raise UsageError(
            "targets= is empty, and the engine would take that for the whole stack."
            "\n  If that is what you mean, leave targets= out."
        )
    flags += [f"-replace={address}" for address in strings(replace, "replace")]
    if refresh_only:
        flags.append("-refresh-only")
    if destroy:
        flags.append("-destroy")
    if not refresh:
        flags.append("-refresh=false")
    if parallelism is not None:
        flags.append(f"-parallelism={positive(parallelism, 'parallelism')}")
    return flags
