"""Which engine runs the commands."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TERRAFORM_REGISTRY = "registry.terraform.io"
TOFU_REGISTRY = "registry.opentofu.org"


def _numbers(version: object) -> tuple[int, ...]:
    parts = version if isinstance(version, tuple) else re.findall(r"\d+", str(version).split("-")[0])
    return (*map(int, parts), 0, 0, 0)[:3]


def _comparison(compare: Callable[[Any, Any], bool]) -> Any:
    return lambda self, other: compare(_numbers(self), _numbers(other))


class Version(str):
    """Text such as "1.15.5" that orders as a version: it is greater than "1.9"."""

    __lt__, __le__, __gt__, __ge__ = map(_comparison, (operator.lt, operator.le, operator.gt, operator.ge))
    __hash__ = str.__hash__

    def __eq__(self, other: object) -> bool:
        return str(self) == str(other)

    def __ne__(self, other: object) -> bool:
        return not self == other


@dataclass(frozen=True)
class Engine:
    """`name` is "terraform" or "opentofu". With an `image`, `path` is the binary inside it."""

    name: str
    version: Version
    path: Path
    image: str | None = None

    def __str__(self) -> str:
        where = f"docker:{self.image}" if self.image else self.path
        return f"{'OpenTofu' if is_tofu(self) else 'Terraform'} {self.version} ({where})"


def is_tofu(engine: Engine) -> bool:
    return engine.name == "opentofu"


def command_name(engine: Engine) -> str:
    return "tofu" if is_tofu(engine) else "terraform"


def registry(engine: Engine) -> str:
    """The host that a provider address without one refers to."""
    return TOFU_REGISTRY if is_tofu(engine) else TERRAFORM_REGISTRY


def full_address(source: str, default_host: str) -> str:
    """The full address that the engine takes a source such as `random` or `hashicorp/random` to mean."""
    parts = source.lower().split("/")
    host, *rest = [default_host, "hashicorp"][: max(0, 3 - len(parts))] + parts
    return "/".join([host.removesuffix(":443"), *rest])


def garbled(engine: Engine) -> str:
    """The message for a command that succeeded, but printed no JSON that we can read."""
    return (
        f"{engine.path} did not print the engine's JSON as it is."
        "\n  If that is a wrapper which changes the output, give --tfh-engine the engine itself."
    )


def dump_engine(engine: Engine) -> dict[str, Any]:
    return {"name": engine.name, "version": engine.version, "path": str(engine.path), "image": engine.image}


def load_engine(fields: Mapping[str, Any]) -> Engine:
    return Engine(fields["name"], Version(fields["version"]), Path(fields["path"]), fields["image"])
