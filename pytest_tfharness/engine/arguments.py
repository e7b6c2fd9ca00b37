"""Command lines, built apart from running them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from pytest_tfharness.model.errors import UsageError

_GROUPS = {"state", "workspace", "providers", "metadata"}
_READ_ONLY = {
    *("", "console", "fmt", "get", "graph", "init", "modules", "output", "plan", "query", "show", "test"),
    *("validate", "version", "state list", "state pull", "state show", "workspace list", "workspace show"),
    *("workspace new", "workspace select", "workspace delete"),
    *(
        "force-unlock",
        "metadata functions",
        "providers",
        "providers lock",
        "providers mirror",
        "providers schema",
    ),
}
NEED_NO_INIT = {"", "fmt", "get", "init", "metadata functions", "version"}
TAKE_VARIABLES = {"apply", "console", "destroy", "import", "plan", "query", "refresh", "test"}
PROVISIONING = {"apply", "destroy", "import", "refresh"}


@dataclass(frozen=True)
class PlanOptions:
    """What `plan`, `apply` and `destroy` have in common."""

    targets: str | Iterable[str] = ()
    replace: str | Iterable[str] = ()
    refresh_only: bool = False
    refresh: bool = True
    parallelism: int | None = None
    destroy: bool = False

    def __post_init__(self) -> None:
        for name in ("targets", "replace"):
            object.__setattr__(self, name, strings(getattr(self, name), name))

    @property
    def whole(self) -> bool:
        """Whether it covers the whole configuration."""
        return not self.targets and not self.refresh_only

    def flags(self) -> list[str]:
        flags = [f"-target={address}" for address in self.targets]
        flags += [f"-replace={address}" for address in self.replace]
        if self.refresh_only:
            flags.append("-refresh-only")
        if self.destroy:
            flags.append("-destroy")
        if not self.refresh:
            flags.append("-refresh=false")
        if self.parallelism is not None:
            flags.append(f"-parallelism={positive(self.parallelism, 'parallelism')}")
        return flags


def strings(given: str | Iterable[str] | None, argument: str) -> list[str]:
    """One string stands for a list of one, not for its letters."""
    items = [given] if isinstance(given, str) or not isinstance(given, Iterable | None) else list(given or ())
    if not all(isinstance(item, str) for item in items):
        raise UsageError(f"{argument}= takes strings, not {items!r}.")
    return items


def positive(number: int, argument: str) -> int:
    if not isinstance(number, int) or isinstance(number, bool) or number < 1:
        raise UsageError(f"{argument}= takes a whole number from 1 up, not {number!r}.")
    return number


def subcommand(args: Sequence[str]) -> str:
    """Such as "apply" or "state mv"; empty for a bare flag such as `-help`."""
    if not args or args[0].startswith("-"):
        return ""
    grouped = args[0] in _GROUPS and len(args) > 1 and not args[1].startswith("-")
    return " ".join(args[: 2 if grouped else 1])


def changes_state(args: Sequence[str]) -> bool:
    return subcommand(args) not in _READ_ONLY


def with_flags(args: Sequence[str], flags: Sequence[str]) -> list[str]:
    """`flags` go right after the subcommand: the engine ignores any that follow an operand."""
    words = len(subcommand(args).split())
    return [*args[:words], *flags, *args[words:]]


def flag_values(args: Sequence[str], *names: str) -> Iterator[tuple[str, str]]:
    """Each use of these flags, in order, whether written `-name=value` or `-name value`."""
    words = iter(args)
    for word in words:
        name, joined, value = word.lstrip("-").partition("=")
        if word.startswith("-") and name in names:
            yield name, value if joined else next(words, "")


def applies_saved_plan(args: Sequence[str]) -> bool:
    takes_a_value = {"-var", "-var-file", "-target", "-exclude", "-replace", "-parallelism", "-lock-timeout"}
    return subcommand(args) == "apply" and len(args) > 1 and args[-1][:1] != "-" and args[-2] not in takes_a_value
