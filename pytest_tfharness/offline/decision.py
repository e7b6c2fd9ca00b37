"""The one decision of what is mocked, what is real and what is refused."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from pytest_tfharness.model.choices import ALL, BACKENDS, PROGRAMS, Choice, is_type, mock_names, without_revoked
from pytest_tfharness.model.engine import TERRAFORM_REGISTRY, TOFU_REGISTRY, full_address

# These only calculate or write files. Any other provider, known or not, is remote.
_LOCAL = {"archive", "cloudinit", "external", "local", "null", "random", "template", "time", "tls"}
# The local providers that can run a program.
_RUN_PROGRAMS = {"external", "local"}
# The account that an offline workspace seems to be in.
MADE_UP_AWS_ACCOUNT = "123456789012"
# The types of local providers that would connect, or that only wait.
CONNECTING = frozenset({"data.tls_certificate"})
_MOCKED_BY_ALL = CONNECTING | {"time_sleep"}

# Maps each provider's source address to its local names, or to the types of it that a stack uses.
ByProvider = Mapping[str, Collection[str]]


@dataclass(frozen=True)
class Decision:
    """Each provider is given by its source address. One that is in none of these runs, with no network if offline."""

    # The choice that made the workspace offline, if one did.
    offline: Choice | None = None
    mocked: frozenset[str] = frozenset()
    # For a provider that otherwise runs: the types that are mocked, such as "time_sleep" or "data.aws_ami".
    mocked_types: Mapping[str, frozenset[str]] = field(default_factory=dict)
    # Those that may connect, with the user's credentials.
    real: frozenset[str] = frozenset()
    refused: frozenset[str] = frozenset()
    real_programs: bool = True
    real_backends: bool = True


def decide(choices: Sequence[Choice], providers: ByProvider, types: ByProvider) -> Decision:
    """`choices` go from the least specific to the most. Mocks add up, and the last to name a provider wins."""
    choices = without_revoked(choices)
    offline = next((choice for choice in choices if _mocks_a_service(choice, providers)), None)
    allowed = {name for choice in choices for name in choice.real or ()}
    programs, backends = (offline is None or name in allowed for name in (PROGRAMS, BACKENDS))
    named_types = frozenset(filter(is_type, mock_names(choices)))
    mocked, real, refused, mocked_types = set(), set(), set(), {}
    for address, names in providers.items():
        wish, used = _last_wish(choices, address, names), frozenset(types.get(address, ()))
        own_types = used & (named_types | _MOCKED_BY_ALL if wish == "all" else named_types)
        may_connect = offline is None or wish == "real" or (programs and _local_name(address) in _RUN_PROGRAMS)
        remote = _local_name(address) is None
        if wish == "mock" or (remote and not may_connect and (wish == "all" or (used and used == own_types))):
            mocked.add(address)
            continue
        if may_connect:
            real.add(address)
        elif remote:
            refused.add(address)
        if own_types and address not in refused:
            mocked_types[address] = own_types
    return Decision(offline, frozenset(mocked), mocked_types, frozenset(real), frozenset(refused), programs, backends)


def named(name: str, providers: ByProvider) -> list[str]:
    """The addresses that a name stands for. A bare name is a local name, or the last part of an address."""
    if "/" in name:
        return [address for address in providers if _canonical(address) == _canonical(name)]
    return [a for a, local in providers.items() if name in local or name.lower() == a.rpartition("/")[2]]


def is_local(source: str) -> bool:
    return _local_name(source) is not None


def _last_wish(choices: Sequence[Choice], address: str, names: Collection[str]) -> Literal["mock", "real", "all", ""]:
    def is_among(given: Sequence[str] | None) -> bool:
        return any(named(name, {address: names}) for name in given or ())

    wish: Literal["mock", "real", "all", ""] = ""
    for choice in choices:
        if is_among(choice.mock):
            wish = "mock"
        elif is_among(choice.real):
            wish = "real"
        elif ALL in choice.mock and wish != "mock":
            wish = "all"
    return wish


def _mocks_a_service(choice: Choice, providers: ByProvider) -> bool:
    """Whether it mocks anything remote. A name that the stack does not use counts too, as it may be a misspelling."""

    def names_local(name: str) -> bool:
        provider = name.rpartition(".")[2].partition("_")[0] if is_type(name) else name
        return all(map(_local_name, named(provider, providers) or [provider]))

    return choice.origin == "unread defaults" or not all(map(names_local, choice.mock))


def _local_name(source: str) -> str | None:
    """The short name of a provider that only calculates or writes files, or None for a remote one."""
    name = _canonical(source).removeprefix(f"{TERRAFORM_REGISTRY}/hashicorp/")
    return name if name in _LOCAL else None


def _canonical(source: str) -> str:
    """The full address under Terraform's registry, since the two engines have one provider under different hosts."""
    return full_address(source, TERRAFORM_REGISTRY).replace(TOFU_REGISTRY, TERRAFORM_REGISTRY)
