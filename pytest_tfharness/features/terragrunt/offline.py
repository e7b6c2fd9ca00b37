"""What Terragrunt, with its functions and its hooks, may reach in an offline workspace."""

from __future__ import annotations

import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_tfharness.engine.confinement import Confinement
from pytest_tfharness.model.choices import Choice
from pytest_tfharness.model.engine import TERRAFORM_REGISTRY
from pytest_tfharness.offline.cutoff import Cutoff
from pytest_tfharness.offline.decision import Decision, decide
from pytest_tfharness.offline.refusals import ALLOW_PROGRAMS, explained

_AWS = f"{TERRAFORM_REGISTRY}/hashicorp/aws"
_BOOT = (
    "import sys; sys.path[:0] = sys.argv[1:2]\n"
    "from pytest_tfharness.offline.wrapper import main; main(sys.argv[2].split(), sys.argv[3:])"
)


@dataclass(frozen=True)
class Offline:
    decision: Decision
    # None where programs are real, and while Terragrunt fetches a source.
    cutoff: Cutoff | None
    # Those of the state servers.
    ports: Collection[int] = ()

    @classmethod
    def of(cls, choices: Sequence[Choice], cutoff: Cutoff, ports: Collection[int] = ()) -> Offline | None:
        """None unless the workspace is offline. Terragrunt asks AWS for itself, whether or not the unit uses that."""
        decision = decide(choices, {_AWS: ["aws"]}, {})
        return cls(decision, None if decision.real_programs else cutoff, ports) if decision.offline else None

    @property
    def mocks_account(self) -> bool:
        """A made-up role or account would lead a real provider astray."""
        return _AWS not in self.decision.real

    def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        return self.cutoff.environment(env, for_programs=True) if self.cutoff else dict(env)

    def confinement(self, socket: Path, ports: Collection[int]) -> Confinement | None:
        return self.cutoff.confinement([str(socket)], [*self.ports, *ports]) if self.cutoff else None

    def refusals(self) -> int:
        return len(self.cutoff.traffic.refused) if self.cutoff else 0

    def explanation(self, since: int, *, by_hook: bool) -> str:
        missed = self.cutoff.missed(since, by_program=by_hook) if self.cutoff else ""
        return missed and explained(self.decision, missed, ALLOW_PROGRAMS)

    def wrapper(self) -> list[str]:
        """The words to put before a hook's command, if the Terragrunt that runs it has the network."""
        package = str(Path(__file__).parents[3])
        return [sys.executable, "-P", "-c", _BOOT, package, " ".join(self.cutoff.given)] if self.cutoff else []
