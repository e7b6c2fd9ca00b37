"""The form of an id or an ARN: its text, with a pattern in place of each random part.

In a form, `<...>` is a regular expression or one of `_NAMED`, and `${name}` is that attribute of the same resource.
"""

import re
from collections.abc import Collection, Mapping
from typing import Any

_NAMED = {
    "uuid": "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    # AWS has given out both lengths.
    "hex 8 or 17": "[0-9a-f]{8}|[0-9a-f]{17}",
    # What the provider puts after a name's prefix: the time, and a counter in hexadecimal.
    "unique": "[0-9]{18}[0-9a-f]{8}",
    "time": r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[0-9.]*(?:Z| ?[+-]\d\d:?\d\d(?: UTC)?)?",
}
_PLACEHOLDER = re.compile(r"(<[^<>]+>|\$\{[\w.]+\})")
# The first that matches a part of a value wins.
_RANDOM_PARTS = (
    (_NAMED["uuid"], "<uuid>"),
    (_NAMED["time"], "<time>"),
    (rf"{_NAMED['unique']}\b", "<unique>"),
    # The provider's checksums.
    (r"^(nacl|sgrule|vai)-[0-9]+$", r"\1-<[0-9]+>"),
    # AWS Organizations' ids are too short to be told from words. These are the patterns of its API.
    (r"(?<![\w-])o-[0-9a-z]{10,32}\b", "o-<[0-9a-z]{10,32}>"),
    (r"(?<![\w-])ou-[0-9a-z]{4,32}-[0-9a-z]{8,32}\b", "ou-<[0-9a-z]{4,32}>-<[0-9a-z]{8,32}>"),
    (r"(?<![\w-])p-[0-9a-z]{8,128}\b", "p-<[0-9A-Za-z_]{8,128}>"),
    (r"(?<![\w-])r-[0-9a-z]{4,32}$", "r-<[0-9a-z]{4,32}>"),
    (rf"(?<=[a-z]-)(?:{_NAMED['hex 8 or 17']})\b", "<hex 8 or 17>"),
    (r"(?<=:secret:)([^:]+-)[A-Za-z0-9]{6}\b", r"\1<[A-Za-z0-9]{6}>"),
    (r"(?<=\b(?:AKIA|APKA|AROA))[A-Z0-9]{16,}", "<[A-Z0-9]{16,}>"),
)
_WORD = re.compile("[A-Za-z0-9]+")


def form_of(value: str, attributes: Mapping[str, str], fixed: Collection[str], is_id: bool = True) -> str:
    """`attributes` are named wherever the value holds them. The words in `fixed` are never taken for random."""
    form = value
    for name, text in sorted(attributes.items(), key=lambda item: -len(item[1])):
        form = _substitute(re.escape(text), f"${{{name}}}", form)
    for pattern, placeholder in _RANDOM_PARTS:
        form = _substitute(pattern, placeholder, form)

    def word(found: re.Match[str]) -> str:
        text = found[0]
        # A random id may happen to have no digit. Other values have words such as "postgres16".
        has_digits = re.search("[0-9]" if is_id else "[0-9].*[0-9].*[0-9]", text)
        looks_random = len(text) >= 8 and (has_digits or (is_id and text == value))
        return _pattern_for(text, text == value) if looks_random and text not in fixed else text

    return _substitute(_WORD.pattern, word, form)


def is_fixed(form: str) -> bool:
    return not _PLACEHOLDER.search(form)


def has_form(value: Any, form: str, attributes: Mapping[str, Any]) -> bool:
    pieces = []
    for index, piece in enumerate(_PLACEHOLDER.split(form)):
        if not index % 2:
            pieces.append(re.escape(piece))
        elif piece.startswith("<"):
            pieces.append(f"(?:{_NAMED.get(piece[1:-1], piece[1:-1])})")
        elif text := attributes.get(piece[2:-1]):
            pieces.append(re.escape(str(text)))
        else:
            return False
    return isinstance(value, str) and re.fullmatch("".join(pieces), value, re.DOTALL) is not None


def words(text: str) -> set[str]:
    return set(_WORD.findall(text))


def _substitute(pattern: str, replacement: Any, form: str) -> str:
    """Placeholders are left alone."""
    pieces = _PLACEHOLDER.split(form)
    return "".join(piece if index % 2 else re.sub(pattern, replacement, piece) for index, piece in enumerate(pieces))


def _pattern_for(word: str, is_whole_value: bool) -> str:
    if word.isdigit():
        # These are checksums, whose length varies.
        return "<[0-9]+>"
    if re.fullmatch("[0-9a-f]+", word) and (len(word) >= 32 or not is_whole_value):
        letters = "a-f"
    else:
        letters = "a-z" if word.islower() else "A-Z" if word.isupper() else "A-Za-z"
    return f"<[0-9{letters}]{{{len(word)}}}>"
