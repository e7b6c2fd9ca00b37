"""What the text of a configuration says about the files it may touch.

Paths can be computed, so this is an estimate that errs towards more. It only ever decides what is copied rather
than linked, how much of a very large folder is staged, and how far above the stack the copy begins.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from pytest_tfharness.config.files import as_file_name
from pytest_tfharness.config.module import Module

_UP = r"(?<![\w.])\.\.(?![\w.])"
_CLIMB = re.compile(rf"(path\.(?:module|root|cwd)\}}/)?((?:{_UP}/*)+)|\bdirname\b")
_COMPUTED = re.compile(
    rf"{_UP}(?!/+(?:\.\.|[^/\"'\s$%*?{{\[]+(?:[/\"'\s]|$)))"
    r"|\bdirname\b"
    r"|\b(?:template)?file\w*\(\s*(?:[^\s\"]|\"(?:\$\{path\.\w+\}/)?\$\{(?!path\.))"
)
_SIBLING = re.compile(rf"{_UP}/+(?!\.\./)([^/\"'\s$%*?{{\[]+)")
_OWN_FOLDER = re.compile(r'(?<!basename\()\bpath\.(?:module|root|cwd)\b(?!\}/[^$*"])')
# The look-behind keeps the search linear in a long run of base64.
_SCRIPT = re.compile(r"(?<![\w./-])[\w./-]+\.(?:sh|bash|py|js|rb|pl|tftpl|tpl)\b")
_NOT_PATHS = {"description", "error_message"}
_LARGEST_TEXT = 256 * 1024


@dataclass(frozen=True)
class Mentions:
    names: frozenset[str]
    """Everything that could be the name of a file or a folder."""
    siblings: frozenset[str]
    """The names that stand right after a `../`."""
    climb: int
    """How many levels above a module's folder a path could lead."""
    computed: bool
    """Whether it may read an entry of any folder without naming it."""
    uses_own_folder: bool
    """Whether it may do so in a module's folder, as an archive of `path.module` does."""


def find_mentions(modules: Mapping[str, Module], others: Iterable[str]) -> Mentions:
    """`modules` is keyed by folder; `others` is further text, such as that of variables files."""
    texts = set(others)
    for folder, module in modules.items():
        own = set(expressions(module))
        scripts = {os.path.join(folder, name.lstrip("/")) for name in _SCRIPT.findall("\n".join(own))}
        texts |= own | {small_text(as_file_name(script)) for script in scripts}
    text = as_file_name("\n".join(texts))
    anchored, loose = 0, 0
    for match in _CLIMB.finditer(text):
        levels = match[2].count("..") if match[2] else 1
        if match[1]:
            anchored = max(anchored, levels)
        else:
            loose += levels
    names = {*re.split(r"[/\"'\n]", text), *re.split(r"[\s/\"'\\<>|;&=,:(){}\[\]]", text)}
    siblings = frozenset(_SIBLING.findall(text)) - {".", ".."}
    computed = bool(_COMPUTED.search(text))
    return Mentions(frozenset(names), siblings, anchored + loose, computed, bool(_OWN_FOLDER.search(text)))


def expressions(module: Module) -> Iterator[str]:
    """The text of each value that could hold a path, apart from literal sources and the backend."""
    for outer in module.blocks:
        if outer.type == "terraform":
            continue
        for block in outer.walk():
            for name, attribute in block.attributes.items():
                is_source = (block.type, name) == ("module", "source") and isinstance(attribute.value, str)
                if name not in _NOT_PATHS and not (is_source and "${" not in attribute.text):
                    yield f'"{attribute.value}"' if isinstance(attribute.value, str) else attribute.text


def small_text(path: str) -> str:
    try:
        if not os.path.isfile(path):
            return ""
        with open(path, "rb") as file:
            return file.read(_LARGEST_TEXT).decode("utf-8", "replace")
    except (OSError, ValueError):
        return ""
