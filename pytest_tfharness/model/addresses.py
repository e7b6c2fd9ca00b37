"""Resource addresses, in the engine's own spelling."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Callable

_ESCAPES = {"\n": "\\n", "\r": "\\r", "\t": "\\t", '"': '\\"', "\\": "\\\\"}
_KEY = re.compile(r'\[(?:\d+|"(?:[^"\\]|\\.)*")\]')


def quote(text: str) -> str:
    """`text` as an HCL string, which differs from JSON in its escapes and its template markers."""
    escaped = re.sub(r'[^ -~]|["\\]', lambda match: _escape(match[0]), text)
    return '"' + escaped.replace("${", "$${").replace("%{", "%%{") + '"'


def _escape(character: str) -> str:
    code = ord(character)
    if character in _ESCAPES:
        return _ESCAPES[character]
    # The engine's Unicode tables can be newer than Python's, and new emoji are where that shows.
    if character.isprintable() or (0x1F600 <= code <= 0x1FAF8 and unicodedata.category(character) == "Cn"):
        return character
    return f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"


def respell(address: str) -> str:
    """The address in one spelling. Older engines escape recent Unicode characters, and newer ones do not."""

    def again(match: re.Match[str]) -> str:
        text = match[0]
        return text if text == "\\\\" else _escape(chr(int(text[2:], 16)) if len(text) > 1 else text)

    return re.sub(r"\\\\|\\u[0-9a-f]{4}|\\U[0-9a-f]{8}|[^\x00-\x7f]", again, address)


def with_key(address: str, key: str | int | None) -> str:
    if key is None:
        return address
    return f"{address}[{quote(key) if isinstance(key, str) else key}]"


def without_keys(address: str) -> str:
    """The address of the block that declares an instance: `module.a[0].b.c["x"]` gives `module.a.b.c`."""
    return _KEY.sub("", address)


def without_last_key(address: str) -> str:
    return re.sub(rf"{_KEY.pattern}$", "", address)


def with_keys_changed(address: str, change: Callable[[str], str]) -> str:
    """The address with `change` applied to the text between the quotes of each string key."""
    return _KEY.sub(lambda key: f'["{change(key[0][2:-2])}"]' if key[0][1] == '"' else key[0], address)


def resource_type(address: str) -> str:
    return without_keys(address).rpartition(".")[0].rpartition(".")[2]


def is_data(address: str) -> bool:
    return re.sub(r"^(module\.[^.]+\.)*", "", without_keys(address)).count(".") == 2


def parts_of(address: str) -> tuple[str, str, str | int | None]:
    """The module, name and key of a managed resource's instance."""
    block = without_last_key(address)
    module_and_type, _, name = block.rpartition(".")
    module = module_and_type.rpartition(".")[0]
    key = address[len(block) + 1 : -1]
    if not key.startswith('"'):
        return module, name, int(key) if key else None
    text = re.sub(r"\\\\|\\U([0-9a-f]{8})", lambda match: chr(int(match[1], 16)) if match[1] else match[0], key)
    return module, name, json.loads(text).replace("$${", "${").replace("%%{", "%{")


def covers(outer: str, address: str) -> bool:
    """Whether `address` is `outer`, or an instance of it. Keys that `outer` leaves out match any."""
    steps = re.findall(rf"{_KEY.pattern}|\.?[^.\[]+", outer)
    pattern = f"(?:{_KEY.pattern})?".join(re.escape(step) for step in steps)
    return re.fullmatch(f"{pattern}(?:{_KEY.pattern})?", address) is not None


def matches(pattern: str, address: str) -> bool:
    """`*` matches any text, and brackets stand for themselves. A pattern without `*` also matches its instances."""
    if "*" not in pattern:
        return covers(pattern, address)
    return re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), address, re.DOTALL) is not None


def path_pattern(pattern: str) -> re.Pattern[str]:
    """Compile a pattern for `address.attribute`.

    `*` matches any text, a key that is left out matches any key, and `["a"]` also matches `.a`.
    """
    parts = []
    for step in re.findall(rf"{_KEY.pattern}|.", respell(pattern), re.DOTALL):
        text = ".*".join(map(re.escape, step.split("*")))
        if step == ".":
            text = rf"(?:{_KEY.pattern})?\."
        elif re.fullmatch(r'\["[\w*-]+"\]', step):
            text = rf"(?:{text}|\.{step[2:-2].replace('*', '.*')})"
        parts.append(text)
    if pattern.endswith(".*"):
        # "tags.*" matches `tags["a/b"]` too.
        parts[-2] = r"[.\[]"
    return re.compile("".join(parts), re.DOTALL)


def attribute_path(steps: tuple[str | int, ...]) -> str:
    path = ""
    for step in steps:
        named = isinstance(step, str) and re.fullmatch(r"[^\W\d][\w-]*", step)
        path = f"{path}.{step}".lstrip(".") if named else with_key(path, step)
    return path
