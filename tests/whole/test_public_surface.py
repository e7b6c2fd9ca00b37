"""Programs are written against what released_surface.txt lists, and all of it must keep working."""

import argparse
import ast
import dataclasses
import enum
import importlib.metadata
import inspect
import re
from pathlib import Path

import pytest

import pytest_tfharness
from pytest_tfharness import cli
from pytest_tfharness.stacks.references import NO_MOCK

RELEASED = Path(__file__).with_name("released_surface.txt").read_text().splitlines()
REFERENCE = Path(__file__).parents[2] / "docs/reference.md"
OF_ANY_MAPPING = {"get", "items", "keys", "values"}


def signature(function):
    parameters = list(inspect.signature(function).parameters.values())[1:]
    bare = [p.replace(annotation=p.empty, default=... if p.default is NO_MOCK else p.default) for p in parameters]
    return str(inspect.Signature(bare)).replace("Ellipsis", "...")


def members(kind):
    if dataclasses.is_dataclass(kind):
        yield from (field.name for field in dataclasses.fields(kind))
    elif "__init__" in vars(kind) and not issubclass(kind, enum.Enum):
        yield from re.findall(r"self\.(\w+)(?::[^=\n]+)? = ", inspect.getsource(kind.__init__))
    for name, value in vars(kind).items():
        if name not in OF_ANY_MAPPING:
            function = value.__func__ if isinstance(value, classmethod) else value
            yield name + signature(function) if inspect.isfunction(function) else name


def surface(config):
    exported = {name: getattr(pytest_tfharness, name) for name in pytest_tfharness.__all__}
    lines = {f"pytest_tfharness: {name}" for name in exported}
    lines.add(f"Harness: Harness{signature(pytest_tfharness.Harness.__init__)}")
    for kind in filter(inspect.isclass, exported.values()):
        lines.update(f"{kind.__name__}: {member}" for member in members(kind) if not member.startswith("_"))
    for option in config._parser.getgroup("tfharness").options:
        if option.attrs()["help"] != argparse.SUPPRESS:
            lines.add(f"Options: {option.names()[0]} {option.attrs().get('metavar') or ''}".strip())
    (commands,) = cli.parser()._subparsers._group_actions
    for name, parser in commands.choices.items():
        usage = " ".join(parser.format_usage().split()[3:]).replace("[-h]", "").strip()
        lines.add(f"Commands: tfharness {name} {usage}")
    return sorted(lines)


def parameters(line):
    """Those that may be given by position, in order, and the others."""
    node = ast.parse(f"def f{line[line.index('(') :]}: pass").body[0].args
    defaults = [None] * (len(node.args) - len(node.defaults)) + node.defaults
    positional = [(arg.arg, default and ast.unparse(default)) for arg, default in zip(node.args, defaults, strict=True)]
    keywords = {a.arg: d and ast.unparse(d) for a, d in zip(node.kwonlyargs, node.kw_defaults, strict=True)}
    return positional, keywords, bool(node.vararg)


def serves(now, released):
    """Whether all that was written against the `released` line works with `now`, which may take more."""
    if released.startswith("Commands:"):
        required = [re.sub(r"\[[^]]*\]", "", line).split() for line in (now, released)]
        return required[0] == required[1] and set(released.split()) <= set(now.split())
    if "(" not in released or now.partition("(")[:2] != released.partition("(")[:2]:
        return now == released
    (positional, keywords, starred), (old_positional, old_keywords, old_starred) = map(parameters, (now, released))
    by_name = {**dict(positional[len(old_positional) :]), **keywords}
    return (
        len(positional) >= len(old_positional)
        # One that was required may gain a default.
        and all(old in (new, (new[0], None)) for old, new in zip(old_positional, positional, strict=False))
        and old_keywords.items() <= by_name.items()
        and all(default for name, default in by_name.items() if name not in old_keywords)
        and starred >= old_starred
    )


def test_all_that_was_released_still_works(pytestconfig):
    lines = surface(pytestconfig)
    assert [released for released in RELEASED if not any(serves(now, released) for now in lines)] == []


@pytest.mark.parametrize(
    ("now", "works"),
    [
        ("A: f(a, b=1, *, c=2, d=None)", True),
        ("A: f(a, b=1, c=2)", True),
        ("A: f(a=0, b=1, *, c=2)", True),
        ("A: f(a, b, *, c=2)", False),
        ("A: f(a, *, b=1, c=2)", False),
        ("A: f(a, b=1, *, c=3)", False),
        ("A: f(a, b=1, *, c=2, d)", False),
        ("A: f(renamed, b=1, *, c=2)", False),
    ],
)
def test_a_signature_may_only_take_more(now, works):
    assert serves(now, "A: f(a, b=1, *, c=2)") == works


def test_every_type_that_a_public_signature_gives_is_exported():
    given = set()
    for kind in (
        pytest_tfharness.Harness,
        pytest_tfharness.Workspace,
        pytest_tfharness.Provider,
        pytest_tfharness.StateServer,
    ):
        for name, member in vars(kind).items():
            function = getattr(member, "fget", member)
            if inspect.isfunction(function) and not name.startswith("_"):
                given.update(re.findall(r"\b[A-Z]\w+", function.__annotations__["return"]))
    assert given - set(pytest_tfharness.__all__) == {"AbstractContextManager", "Any", "Mapping", "None", "Path"}
    assert pytest_tfharness.__version__ == importlib.metadata.version("pytest-tfharness")


def test_the_reference_lists_exactly_the_public_surface(pytestconfig):
    listed, section = set(), None
    for line in REFERENCE.read_text().splitlines():
        if line.startswith("#"):
            section = line.lstrip("# ")
        elif line.startswith("| `"):
            first_cell = re.split(r"(?<!\\)\|", line)[1].replace("\\|", "|")
            for entry in re.findall("`([^`]+)`", first_cell):
                owner, _, member = entry.partition(".") if section == "Errors" else (section, "", entry)
                listed.add(f"{owner}: {member}" if member else f"pytest_tfharness: {owner}")
    assert sorted(listed) == surface(pytestconfig)


def test_every_error_derives_from_harness_error():
    errors = [getattr(pytest_tfharness, name) for name in pytest_tfharness.__all__]
    errors = [kind for kind in errors if inspect.isclass(kind) and issubclass(kind, BaseException)]
    assert len(errors) == 9
    assert all(issubclass(kind, pytest_tfharness.HarnessError) for kind in errors)
