"""What a stack can touch, as far as its text shows.

A stack is *confined* if it runs no program, uses only providers that we know, and spells out each path that it hands
to a function or a provider. Anything else is taken to reach the whole project. A wrong verdict can leave a file out of
a copy, but cannot harm the original, since a copy has no link to it.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_tfharness.config.files import as_file_name, small_text
from pytest_tfharness.config.module import Module
from pytest_tfharness.config.syntax import Block
from pytest_tfharness.model.values import bare
from pytest_tfharness.staging.path_expressions import GAP, Value, values_in
from pytest_tfharness.staging.stack_files import Stack

# These touch a file only where an argument names it.
_PLAIN_PROVIDERS = {
    *("terraform", "null", "random", "time", "tls", "http", "dns", "cloudinit", "local", "archive"),
    *("aws", "awscc", "azurerm", "azuread", "google", "google-beta", "kubernetes", "vault", "consul"),
}
_PLAIN_SOURCE = re.compile(r"(?:registry\.(?:terraform\.io|opentofu\.org)/)?(?:hashicorp|opentofu)/([\w-]+)")
_PROVIDED = ("resource", "data", "ephemeral", "action")
_PROSE = ("description", "error_message")
_PROGRAM_ARGUMENT = re.compile(r"command|program|exec")
_PATH_ARGUMENT = re.compile(r"source(?:_content_filename)?|credentials|(?:\w+_)?(?:file|filename|path|dir|directory)s?")

_UP = r"(?<![\w.])\.\.(?![\w.])"
_CLIMBS = re.compile(rf"{_UP}|\bdirname\s*\(")
_ANCHOR = re.compile(r"\bpath\.(?:module|root|cwd)\b")
_FOLDER_NAME = re.compile(r"\bbasename\(\s*(?:abspath\(\s*path\.\w+\s*\)|path\.\w+)\s*\)")
_LITERAL = (
    r'(?:"(?:\$\{\s*path\.(?P<start>module|root|cwd)\s*\}(?=[/"]))?(?P<rest>(?:(?![$%]\{)[^"\\\n\0]){0,4096})"'
    r"|path\.(?P<whole>module|root|cwd))"
)
_WHOLE_LITERAL = re.compile(_LITERAL)
_FUNCTION = rf"\b(?P<function>templatefile|file(?:set|exists|md5|sha\d+|base64\w*)?){GAP}\(\s*"
# In OpenTofu, the text that `templatestring` is given can call any of the others.
_FILE_FUNCTION = re.compile(rf"{_FUNCTION}|\btemplatestring{GAP}\(|\bprovider::local::")
_LITERAL_CALL = re.compile(rf'{_FUNCTION}{_LITERAL}\s*(?=[,)])(?P<pattern>(?=,\s*"[^"$%\\]*"\s*,?\s*\)))?')

# Steps up that follow each other, as in `../..`, `"..", ".."`, `cd .. && cd ..` and `dirname(dirname(`.
_STEP = (
    rf"{_UP}|\bdirname\b|\.parent\b|\bpardir\b|%/\*"
    r"|\b(?:trimsuffix|replace|split|regex|substr)\((?=[^\n]{0,60}\bpath\.(?:module|root|cwd)\b)"
)
# These give a script's own folder, which is no step up.
_OWN_FOLDER = re.compile(r'dirname[ ("-]+(?:\$\{?(?:0|BASH_SOURCE)|__file__)|__file__\)(?:\.resolve\(\))?\.parent')
_RUN = re.compile(rf"(?:(?:{_STEP})(?:[\s/\"',;&($]|\bcd\b|abspath|os\.path\.|path\.\w+\}})*)+")
_UNKNOWN_START = re.compile(r"(?:(?<!path\.module)(?<!path\.root)(?<!path\.cwd)[})]|\$\w+)\"?/$")
_NAME_AFTER = re.compile(r"(?:\.\.|[})]|\$\w+)\"?/+(?=([^/\"'$*\n\0]{1,255}))")


@dataclass(frozen=True)
class Climb:
    """How far above a module's folder some text may lead, and the names that it may look for there."""

    height: int = 0
    names: frozenset[str] = frozenset()

    def __or__(self, other: Climb) -> Climb:
        return Climb(max(self.height, other.height), self.names | other.names)


@dataclass(frozen=True, repr=False)  # It holds parts of variables, which may be secret.
class Reach:
    modules: frozenset[str]
    """The paths by which local modules are called."""
    paths: frozenset[str]
    """The files and folders that are named in full."""
    climb: Climb
    reason: str
    """Why the stack is not confined, or empty."""

    def __or__(self, other: Reach) -> Reach:
        climb = self.climb | other.climb
        return Reach(self.modules | other.modules, self.paths | other.paths, climb, self.reason or other.reason)


def find_reach(
    stack: Stack,
    given: Sequence[str],
    source: Callable[[str], str] = lambda path: path,
    may_be_computed: Callable[[Value], bool] = lambda value: False,
) -> Reach:
    """`source` turns the stack's paths into the user's own, for a stack that was read from a copy.

    `may_be_computed` picks the arguments that look like paths, but whose files are of no interest to the caller.
    """
    reader = _Reader(stack.root, source, may_be_computed)
    reader.reasons += [f'module "{name}" is remote or computed' for name in stack.unseen]
    for folder, module in stack.modules.items():
        reader.reasons += _programs(module)
        for value in values_in(module):
            reader.read_value(value, folder)
    for text in stack.tests:
        reader.read_expression(text, stack.root, "a test file")
    for text in (*stack.variables, *given):
        reader.read_given(text)
    paths = frozenset({*reader.paths, *map(source, stack.inputs)})
    reason = next(iter(reader.reasons), "")
    climb = find_climb(reader.texts) if reason else Climb()
    return Reach(frozenset(map(source, stack.routes)), paths, climb, reason)


def find_climb(texts: Sequence[str]) -> Climb:
    """Estimate how far up the texts lead. That only decides how much is copied if no repository bounds the project."""
    direct, further = 0, 0
    names: set[str] = set()
    for text in (_OWN_FOLDER.sub("", as_file_name(text)) for text in texts):
        for run in _RUN.finditer(text):
            steps = len(re.findall(_STEP, run[0]))
            # In "${local.top}/..", the start may itself be the highest of the other paths.
            if _UNKNOWN_START.search(text[max(0, run.start() - 64) : run.start()]):
                further = max(further, steps)
            else:
                direct = max(direct, steps)
        for name in _NAME_AFTER.findall(text):
            names.update((name, re.split(r"[\s;&|<>),]", name)[0]))
    return Climb(direct + further, frozenset(names - {"", ".", ".."}))


def _programs(module: Module) -> Iterator[str]:
    """What in the module may run code that we cannot read."""
    used = {block.labels[0] for block in module.all("provider")}
    for outer in module.blocks:
        for block in outer.walk():
            if block.type in ("provisioner", "exec"):
                yield f"{_title(outer)} runs a program"
            if block.type in _PROVIDED and block.labels:
                used.add(block.reference("provider").partition(".")[0] or block.labels[0].partition("_")[0])
    for block in module.settings("required_providers"):
        for name, attribute in block.attributes.items():
            address = attribute.value.get("source") if isinstance(attribute.value, dict) else None
            known = _PLAIN_SOURCE.fullmatch(str(address or f"hashicorp/{name}").lower())
            used.discard(name)
            used.add(known[1] if known else str(address))
    yield from (f'the provider "{name}" may touch any file' for name in sorted(used - _PLAIN_PROVIDERS))


def _title(block: Block) -> str:
    return " ".join([block.type, *(f'"{label}"' for label in block.labels)])


class _Reader:
    def __init__(self, root: str, source: Callable[[str], str], may_be_computed: Callable[[Value], bool]) -> None:
        self._root = root
        self._may_be_computed = may_be_computed
        self._source = source
        self.paths: set[str] = set()
        self.reasons: list[str] = []
        self.texts: list[str] = []

    def read_value(self, value: Value, folder: str) -> None:
        title = _title(value.block)
        if value.name in _PROSE and not _FILE_FUNCTION.search(value.text):
            return
        is_argument = value.block.type in (*_PROVIDED, "provider", "check", "terraform")
        is_path = is_argument and _PATH_ARGUMENT.fullmatch(value.name)
        if is_argument and _PROGRAM_ARGUMENT.fullmatch(value.name):
            self.reasons.append(f"{title} may run a program")
        literal = _WHOLE_LITERAL.fullmatch(value.text)
        if literal and (is_path or (is_argument and _ANCHOR.search(value.text))):
            self._name(literal, folder)
            self.texts.append(value.text)
            return
        if self._may_be_computed(value):
            is_argument, is_path = False, False
        if is_path:
            self.reasons.append(f"{title} computes its {value.name}")
        # What an output or a local says of its folder matters only if it gets to a computed path.
        if is_argument and _ANCHOR.search(_FOLDER_NAME.sub("", _LITERAL_CALL.sub("", value.text))):
            self.reasons.append(f"{title} computes a path")
        self.read_expression(value.text, folder, title)

    def read_expression(self, text: str, folder: str, title: str) -> None:
        self.texts.append(text)
        for call in _LITERAL_CALL.finditer(text):
            path = self._name(call, folder)
            if call["function"] == "fileset" and call["pattern"] is None:
                self.reasons.append(f"{title} computes a pattern of files")
            if call["function"] == "templatefile" and _FILE_FUNCTION.search(template := small_text(path)):
                self.reasons.append(f"{title} has a template that reads files")
                self.texts.append(template)
        rest = _LITERAL_CALL.sub("", text)
        if _FILE_FUNCTION.search(rest) or _CLIMBS.search(rest):
            self.reasons.append(f"{title} computes a path")

    def read_given(self, text: str) -> None:
        self.texts.append(text)
        if _CLIMBS.search(text):
            self.reasons.append("a variable or an argument leads out of the stack's folder")
        if text.startswith("-test-directory"):
            self.reasons.append("its test files are in a folder of their own")
        # As in -var-file=envs/dev.tfvars, which a small copy might lack.
        if text.startswith("-") and (name := as_file_name(text.partition("=")[2])) and "\0" not in name:
            path = os.path.join(self._source(self._root), name)
            if not os.path.isabs(name) and os.path.lexists(path):
                self.paths.add(path)

    def _name(self, literal: re.Match[str], folder: str) -> str:
        """Record a literal path, and return where it can be read now."""
        anchor, rest = literal["start"] or literal["whole"], as_file_name(literal["rest"] or "")
        if not anchor and (not rest or rest.startswith(("/", "~"))):
            return os.path.expanduser(rest)
        start, rest = folder if anchor == "module" else self._root, rest.lstrip("/")
        path = os.path.join(self._source(start), rest)
        # The engine takes `link/..` from the text, and a provider asks the file system.
        self.paths.update((path, os.path.normpath(path)))
        here = os.path.normpath(os.path.join(start, rest))
        return here if os.path.exists(here) else path


def given_texts(
    variables: Mapping[str, object] = {},
    var_files: Iterable[Path] = (),
    env: Mapping[str, str | None] = {},
    args: Iterable[str] = (),
) -> list[str]:
    """What a command is given besides the configuration, as text in which to look for paths.

    This is the `given` of `stage` and `widen`. A relative one of `var_files` is taken from the stack's folder.
    """
    texts = [*_strings(list(variables.values()), set()), *args]
    texts += [small_text(path) if path.is_absolute() else f"-var-file={path}" for path in var_files]
    for name, value in env.items():
        if value and name.startswith("TF_VAR_"):
            texts.append(value)
        elif value and name.startswith("TF_CLI_ARGS"):
            texts += value.split()
    return texts


def _strings(value: object, seen: set[int]) -> Iterator[str]:
    value = bare(value)
    if isinstance(value, str | os.PathLike):
        yield os.fsdecode(value)
    elif isinstance(value, Mapping | list | tuple | set | frozenset) and id(value) not in seen:
        # A value that holds itself is refused later, once we know whether it is a secret.
        seen.add(id(value))
        for item in [*value, *value.values()] if isinstance(value, Mapping) else value:
            yield from _strings(item, seen)
