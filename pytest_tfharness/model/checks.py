"""The results of `check` blocks, conditions and validations."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Check:
    """`status` is "pass", "fail", "error" or "unknown"; `messages` are those of the rules that failed."""

    address: str
    status: str
    messages: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self.status == "pass"


def checks_in_state(results: Iterable[Mapping[str, Any]]) -> dict[str, Check]:
    checks = (
        Check(
            found.get("object_addr") or declared["config_addr"],
            found["status"],
            tuple(found.get("failure_messages") or ()),
        )
        for declared in results
        for found in declared.get("objects") or [declared]
    )
    return {check.address: check for check in checks}


def checks_in_plan(results: Iterable[Mapping[str, Any]]) -> dict[str, Check]:
    checks = (
        Check(
            found["address"]["to_display"],
            found["status"],
            tuple(problem["message"] for problem in found.get("problems") or ()),
        )
        for declared in results
        for found in declared.get("instances") or [declared]
    )
    return {check.address: check for check in checks}
