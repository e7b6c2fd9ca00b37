"""Which files the engine reads, and their parsed content."""

from __future__ import annotations

import codecs
import functools
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from pytest_tfharness.config import hcl, hcl_json
from pytest_tfharness.config.syntax import Block, InvalidSyntax
from pytest_tfharness.debug import swallowed
from pytest_tfharness.model.errors import UsageError

LOCK_FILE = ".terraform.lock.hcl"
OUR_OVERRIDE = "tfharness_override.tf"
ONE_COMMANDS_OVERRIDE = f"zz_command_{OUR_OVERRIDE}"
SUFFIXES = (".tf", ".tf.json", ".tofu", ".tofu.json")
_TEST = re.compile(r"\.(?:tf|tofu)test\.")
_SUFFIX = re.compile(r"\.(?:tf|tofu)(\.json)?$")
_STATE = re.compile(
    r"\.terraform|terraform\.tfstate(\.d)?|errored\.tfstate|.*\.tfstate(\.\d+)?\.backup|\..*\.lock\.info"
)
_LARGEST_TEXT = 256 * 1024


@dataclass(frozen=True)
class Document:
    body: Block
    words: frozenset[str]


def is_configuration(name: str) -> bool:
    """Whether either engine would read a file of this name."""
    return name.endswith(SUFFIXES) and not name.startswith(".")


def is_override(name: str) -> bool:
    stem = _SUFFIX.sub("", name)
    return stem == "override" or stem.endswith("_override")


def is_automatic_tfvars(name: str) -> bool:
    name = name.removesuffix(".json")
    return name == "terraform.tfvars" or name.endswith(".auto.tfvars")


def is_engine_input(name: str) -> bool:
    return is_configuration(name) or is_automatic_tfvars(name) or name == LOCK_FILE


def is_state(name: str) -> bool:
    """Whether the engine itself keeps state or working data under this name in a root module."""
    return bool(_STATE.fullmatch(name))


def in_reading_order(names: Iterable[str], *, tofu: bool) -> list[str]:
    """The configuration files among `names` that this engine reads, overrides last."""
    found = {name for name in names if is_configuration(name)}
    for_tofu = {name for name in found if name.endswith((".tofu", ".tofu.json"))}
    found -= {_SUFFIX.sub(r".tf\1", name) for name in for_tofu} if tofu else for_tofu
    return sorted(found, key=lambda name: (is_override(name), os.fsencode(name)))


def names_in(folder: str | Path) -> list[str]:
    """The names in a folder. A missing one counts as empty, since the engine's error names the call that wanted it."""
    try:
        return os.listdir(folder)
    except (OSError, ValueError):
        return []


def has_configuration(folder: str | Path) -> bool:
    return any(map(is_configuration, names_in(folder)))


def as_file_name(text: str) -> str:
    """How Python, in any locale, spells a name that a configuration gives in UTF-8."""
    try:
        return os.fsdecode(text.encode("utf-8", "surrogateescape"))
    except UnicodeEncodeError:
        return os.fsdecode(text.encode("utf-8", "replace"))


def read_bytes(path: Path, shown: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read {shown}: {error.strerror}.") from None


def small_text(path: str | Path) -> str:
    """The start of a file, to search. Empty for what is missing, unreadable or no regular file."""
    with swallowed(OSError, ValueError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return file.read(_LARGEST_TEXT).decode("utf-8", "replace")
    return ""


def parse(data: bytes, shown: Path) -> Document:
    """Parse a configuration or variables file, whose name `shown` decides the syntax."""
    is_json = shown.name.endswith(".json")
    kind = "configuration" if shown.name.endswith(SUFFIXES) else "test" if _TEST.search(shown.name) else "variables"
    try:
        return _parse(data, is_json, kind)
    except InvalidSyntax as error:
        problem = f"{shown}:{error.line}: invalid {'JSON' if is_json else 'HCL'}: {error.reason}."
    except RecursionError:
        problem = f"{shown}:1: values are nested too deeply to read."
    raise UsageError(problem)


@functools.lru_cache(maxsize=2048)
def _parse(data: bytes, is_json: bool, kind: str) -> Document:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in data[:2]:
        raise InvalidSyntax(1, "the file is UTF-16; save it as UTF-8")
    body = hcl_json.parse(data, kind) if is_json else hcl.parse(data)
    words = set(re.findall(r"[^\W\d][\w-]*", data.decode("utf-8", "replace")))
    words.update(part for word in list(words) if "-" in word for part in word.split("-") if part)
    words.update(label for block in body.walk() for label in block.labels)
    return Document(body, frozenset(words))


def data_folder(root: Path, env: Mapping[str, str]) -> Path:
    return root / (env.get("TF_DATA_DIR") or ".terraform")
