"""Finding out whether a command would use a mock output, by having Terragrunt evaluate the unit with and without them.

Terragrunt uses the mocks of a dependency that has no outputs, and merges them into the outputs of one whose block asks
for that. So it uses none if each dependency has some output, and nothing is merged. A block that never reads outputs,
by `skip_outputs` or `enabled`, keeps its mocks either way.
"""

from __future__ import annotations

import base64
import os
import re
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pytest_tfharness.config.writing import write_file
from pytest_tfharness.debug import swallowed
from pytest_tfharness.model.errors import OutputUnavailable, Reason

# The name of the attachment that holds a `Consulted` for each dependency whose outputs the unit reads.
CONSULTED = "terragrunt-consulted"
# Terragrunt merges no mocks while this variable is set.
WITHOUT_MOCKS = "TFH_WITHOUT_MOCK_OUTPUTS"
PLACEHOLDER = {"tfharness_has_no_outputs": {"sensitive": False, "type": "bool", "value": True}}

REPORTER = ".tfharness-report.hcl"
# The reporter calls the stand-in with this word and an `Evaluation`.
REPORT = "tfharness-report"
# Only in `inputs` does `read_terragrunt_config` evaluate all that the unit includes. Digests keep secrets out of `ps`.
_REPORTER = """\
inputs = {
  report = [
    for unit in [read_terragrunt_config("${get_terragrunt_dir()}/${base64decode("NAME")}")] :
    run_cmd("--terragrunt-quiet", get_env("TG_TF_PATH"), "REPORT", jsonencode({
      settings = {
        for name, value in merge(unit, try({ for name, value in unit.inputs : "inputs.${name}" => value }, {})) :
        name => try(sha256(jsonencode(value)), "") if !contains(["dependency", "inputs", "locals"], name)
      }
      outputs = try({ for name, block in unit.dependency : name => try(keys(block.outputs), []) }, {})
      merging = try([
        for name, block in unit.dependency : name
        if block.mock_outputs_merge_with_state == true ||
        coalesce(block.mock_outputs_merge_strategy_with_state, "no_merge") != "no_merge"
      ], [])
    }))
  ]
}
"""
_REPORTERS_LINES = re.compile(
    rf'Error: .*\s+on .*{re.escape(REPORTER)} line (?s:.*?)"read_terragrunt_config" failed: (?:.*occurred:\s*)?'
)

_SWITCHED_OFF = {b"mock_outputs_merge_strategy_with_state": b'"no_merge"', b"mock_outputs_merge_with_state": b"false"}
_MERGE_SETTING = b"(%b)" % b"|".join(_SWITCHED_OFF)
_IN_HCL = re.compile(rb"(?m)(?:^|\{)[ \t]*%b[ \t]*=[ \t]*" % _MERGE_SETTING)
_IN_JSON = re.compile(rb'"%b"\s*:\s*("\w+"|true)' % _MERGE_SETTING)


@dataclass(frozen=True)
class Consulted:
    """A dependency whose outputs the unit reads. `path` starts from the unit, and `name` is for messages."""

    path: str
    name: str
    outputs: list[str]
    # Why it has no outputs yet. None if it is applied.
    reason: Reason | None = None
    # Whether Terragrunt would take its mocks for lack of outputs.
    empty: bool = False


@dataclass(frozen=True)
class Evaluation:
    """What Terragrunt makes of a unit for one command, or else the `problem` that it met."""

    # A digest of each input, and of each other setting.
    settings: dict[str, str] = field(default_factory=dict)
    # The names of the outputs that each `dependency` block has, mocks included.
    outputs: dict[str, list[str]] = field(default_factory=dict)
    # The blocks that have a merge strategy.
    merging: list[str] = field(default_factory=list)
    problem: str | None = None


@dataclass(frozen=True)
class MockUse:
    """`what` follows "a mock for" in a sentence. `evidence` says how the unit differs without its mocks."""

    what: str
    evidence: str


def write_reporter(config: Path) -> None:
    """It lies beside the unit's file, so that functions such as `get_original_terragrunt_dir` give the same for it."""
    name = base64.b64encode(os.fsencode(config.name)).decode()
    write_file(
        config.with_name(REPORTER), _REPORTER.replace("REPORT", REPORT).replace("NAME", name).encode(), config.parent
    )


def without_reporter(problem: str) -> str:
    """Terragrunt's error, without the lines that show the reporter's call."""
    return _REPORTERS_LINES.sub("", problem, count=1).strip()


def make_merging_optional(files: Iterable[Path], tree: Path) -> bool:
    """Make each merge strategy depend on `WITHOUT_MOCKS`, on the line that it has. Returns whether there was any."""
    found = False
    for file in files:
        with swallowed(OSError):
            data = file.read_bytes() if file.is_file() else b""
            if (changed := with_optional_merging(data, is_json=file.suffix == ".json")) != data:
                found = True
                write_file(file, changed, tree)
    return found


def with_optional_merging(data: bytes, *, is_json: bool) -> bytes:
    def unless_off(setting: bytes) -> bytes:
        return b'get_env("%b", "") != "" ? %b : ' % (WITHOUT_MOCKS.encode(), _SWITCHED_OFF[setting])

    def in_json(match: re.Match[bytes]) -> bytes:
        return b'"%b": "${%b}"' % (match[1], (unless_off(match[1]) + match[2]).replace(b'"', b'\\"'))

    return _IN_JSON.sub(in_json, data) if is_json else _IN_HCL.sub(lambda match: match[0] + unless_off(match[1]), data)


def find_mock_use(
    as_written: Evaluation, evaluate: Callable[[bool], Evaluation], consulted: Sequence[Consulted]
) -> MockUse | None:
    """`evaluate` takes whether to use mocks. With None, the command loses nothing if it runs without them."""
    what, without = _mocked(as_written.outputs, consulted), evaluate(False)
    if without.problem:
        return MockUse(what, f"Without them, Terragrunt says:\n{textwrap.indent(without.problem, '  ')}")
    if without.merging:
        why = "It cannot be switched off, since it is not set in an .hcl file of the project."
        return MockUse(what, f'Its dependency "{without.merging[0]}" has a merge strategy. {why}')
    if differing := _differing(as_written, without):
        # What comes from `timestamp()` or `uuid()` differs whatever the mocks are.
        again = evaluate(True)
        differing -= set() if again.problem else _differing(as_written, again)
    return MockUse(what, f"They change {', '.join(sorted(differing))}.") if differing else None


def not_applied(unit: str, consulted: Sequence[Consulted], more: str) -> OutputUnavailable | None:
    """The error for a unit that cannot do without its dependencies' outputs, if any of those is not applied."""
    problems = {"not-applied": "it is not applied", "incomplete-apply": "its last apply did not complete"}
    if not (missing := [(each.name, each.reason) for each in consulted if each.reason]):
        return None
    first, *others = [f'its dependency "{name}", and {problems[reason]}.' for name, reason in missing]
    also = "".join(f"\n  It also reads {other}" for other in others)
    advice = "tf.apply_all(ws) applies a unit after its dependencies."
    return OutputUnavailable(f'unit "{unit}" needs the outputs of {first}{more}{also}\n  {advice}', missing[0][1])


def refusal(unit: str, use: MockUse, consulted: Sequence[Consulted]) -> OutputUnavailable:
    return not_applied(unit, consulted, " Its mock_outputs serve plans only.") or OutputUnavailable(
        f'unit "{unit}" would get a mock for {use.what}. Its mock_outputs serve plans only.'
        f"\n{textwrap.indent(use.evidence, '  ')}\n  Add the output, or take it out of mock_outputs.",
        "not-declared",
    )


def _differing(one: Evaluation, other: Evaluation) -> set[str]:
    return {name for name, _ in one.settings.items() ^ other.settings.items()}


def _mocked(given: Mapping[str, list[str]], consulted: Sequence[Consulted]) -> str:
    found = []
    for each in consulted:
        if names := [f'"{name}"' for name in given.get(each.name, ()) if name not in each.outputs]:
            found.append(f'{" or ".join(names)} of its dependency "{each.name}"')
    return ", or for ".join(found) or "an output of a dependency, or for a part of one"
