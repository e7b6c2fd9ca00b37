"""Programs are written against what public_surface.txt lists. A line may be added to it, and never changed."""

import dataclasses
import inspect
import re
from pathlib import Path

import pytest_tfharness
from pytest_tfharness import cli
from pytest_tfharness.model.outputs import Outputs
from pytest_tfharness.plugin import options
from pytest_tfharness.relay.records import Call
from pytest_tfharness.stacks.races import RaceOutcome
from pytest_tfharness.stacks.references import NO_MOCK
from pytest_tfharness.stacks.watch import Watch
from pytest_tfharness.workspace.assertions import ExpectedFailure
from pytest_tfharness.workspace.faults import Fault, Provider, StateRequest

PINNED = Path(__file__).with_name("public_surface.txt").read_text().splitlines()
REFERENCE = Path(__file__).parent.parent / "docs/reference.md"
# Not exported, since nobody makes one, but returned by what is.
RETURNED = [Call, ExpectedFailure, Fault, Outputs, Provider, RaceOutcome, StateRequest, Watch]
OF_ANY_MAPPING = {"get", "items", "keys", "values"}


def signature(function):
    parameters = list(inspect.signature(function).parameters.values())[1:]
    bare = [p.replace(annotation=p.empty, default=... if p.default is NO_MOCK else p.default) for p in parameters]
    return str(inspect.Signature(bare)).replace("Ellipsis", "...")


def members(kind):
    is_error = issubclass(kind, Exception)
    for base in [kind] if is_error else kind.__mro__:
        if not base.__module__.startswith("pytest_tfharness"):
            continue
        if dataclasses.is_dataclass(base):
            yield from (field.name for field in dataclasses.fields(base))
        elif "__init__" in vars(base):
            yield from re.findall(r"self\.(\w+)(?::[^=\n]+)? = ", inspect.getsource(base.__init__))
        for name, value in vars(base).items():
            if name not in OF_ANY_MAPPING:
                yield name + signature(value) if inspect.isfunction(value) else name


def surface():
    exported = {name: getattr(pytest_tfharness, name) for name in pytest_tfharness.__all__}
    lines = {f"pytest_tfharness: {name}" for name in exported}
    lines.add(f"Harness: Harness{signature(pytest_tfharness.Harness.__init__)}")
    for kind in [*filter(inspect.isclass, exported.values()), *RETURNED]:
        lines.update(f"{kind.__name__}: {member}" for member in members(kind) if not member.startswith("_"))
    lines.update(
        f"Options: --tfh-{name.replace('_', '-')} {metavar}" for name, (metavar, _) in options._OPTIONS.items()
    )
    (commands,) = cli.parser()._subparsers._group_actions
    for name, parser in commands.choices.items():
        usage = " ".join(parser.format_usage().split()[3:]).replace("[-h]", "").strip()
        lines.add(f"Commands: tfharness {name} {usage}")
    return sorted(lines)


def test_the_public_surface_is_the_pinned_one():
    assert surface() == PINNED


def test_the_reference_lists_exactly_the_public_surface():
    listed, section = set(), None
    for line in REFERENCE.read_text().splitlines():
        if line.startswith("#"):
            section = line.lstrip("# ")
        elif line.startswith("| `"):
            first_cell = re.split(r"(?<!\\)\|", line)[1].replace("\\|", "|")
            for entry in re.findall("`([^`]+)`", first_cell):
                owner, _, member = entry.partition(".") if section == "Errors" else (section, "", entry)
                listed.add(f"{owner}: {member}" if member else f"pytest_tfharness: {owner}")
    assert sorted(listed) == PINNED


def test_every_error_derives_from_harness_error():
    errors = [getattr(pytest_tfharness, name) for name in pytest_tfharness.__all__]
    errors = [kind for kind in errors if inspect.isclass(kind) and issubclass(kind, BaseException)]
    assert len(errors) == 9
    assert all(issubclass(kind, pytest_tfharness.HarnessError) for kind in errors)
