"""Sensitive values, and text with them masked.

The engine's own marks are not enough: it drops them in places such as `terraform_data.output`. So a value
that was sensitive anywhere is masked everywhere, by its text.
"""

from __future__ import annotations

import html
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any

from pytest_tfharness.model.addresses import quote

MASK = "(sensitive)"
_SHORTEST = 4
# Below this length a secret is masked only as a whole word, or "test" would blot out half of a report.
_DISTINCTIVE = 8
_SECRET_NAME = re.compile(
    r"password|passwd|passphrase|secret(?!.*(?:_id|_arn|_name|_path)$)|token$|private_key(?:$|_pem|_open)"
    r"|(?:access|api|client|encryption)_key$|bcrypt_hash|credentials$",
    re.IGNORECASE,
)

_BROKEN_LITERAL = re.compile(r"""['"]\n *b?['"]""")


def is_secret_name(name: str) -> bool:
    """Whether an attribute, setting or environment variable with this name usually holds a credential."""
    return _SECRET_NAME.search(name) is not None


class Secrets:
    """One stack's secrets, which its errors hide. Each is also added to `ALL`, which reports and reprs hide."""

    def __init__(self, parent: Secrets | None = None) -> None:
        self.spellings: set[str] = set()
        self._parent = parent

    def __bool__(self) -> bool:
        return bool(self.spellings)

    def learn(self, value: object) -> None:
        """Remember every string and long number in `value`."""
        if isinstance(value, Mapping):
            value = list(value.values())
        if isinstance(value, list | tuple | set | frozenset):
            for item in value:
                self.learn(item)
        elif isinstance(value, str | int | float | Decimal) and not isinstance(value, bool):
            text = str(value)
            if len(text.strip()) >= _SHORTEST and text not in self.spellings and text not in ("true", "false", "null"):
                spellings = {*_spell(text), *_spell(unicodedata.normalize("NFC", text))}
                self.spellings |= spellings
                if self._parent is not None:
                    self._parent.spellings |= spellings

    def learn_named(self, values: Mapping[str, object]) -> None:
        """Remember the values whose names say that they are credentials."""
        self.learn_likely(value for name, value in values.items() if is_secret_name(name))

    def learn_likely(self, values: Iterable[object]) -> None:
        """For a guess. A short one, such as an emulator's key "testing", would only garble reports."""
        self.learn([value for value in values if isinstance(value, str) and len(value) >= _DISTINCTIVE])

    def learn_marked(self, value: Any, marks: Any) -> None:
        """Remember the parts of `value` that a plan's `*_sensitive` structure marks."""
        if marks is True:
            self.learn(value)
        elif isinstance(marks, dict) and isinstance(value, dict):
            for key, mark in marks.items():
                self.learn_marked(value.get(key), mark)
        elif isinstance(marks, list) and isinstance(value, list):
            for item, mark in zip(value, marks, strict=False):
                self.learn_marked(item, mark)

    def learn_passed_on(self, text: str) -> None:
        """Remember the secrets of other stacks that are in `text`, which this one is given."""
        self.learn([secret for secret in ALL.spellings - self.spellings if secret in text])

    def mask(self, text: str) -> str:
        """`text` without these secrets, nor the ends of one that was shortened with `...`."""
        return _mask(text, list(self.spellings))


ALL = Secrets()


def mask(text: str) -> str:
    return ALL.mask(text)


def _spell(text: str) -> Iterator[str]:
    """The forms that a secret takes when it is quoted, and quoted again: say by the engine, and then by pytest."""
    forms = {twice for once in _quoted(text) for twice in _quoted(once)}
    yield from (text.strip(), *forms, *(form.replace("\\", "\\\\") for form in forms))
    if "\n" in text:
        yield from (line.strip() for line in text.split("\n") if len(line.strip()) >= 2 * _DISTINCTIVE)


def _quoted(text: str) -> set[str]:
    """As it is, and in Python's, JSON's, Go's, HCL's and XML's quoting."""
    plain_json = json.dumps(text, ensure_ascii=False)
    go = re.sub("[<>&\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", plain_json)
    python = (repr(text), repr(text + "'\"")[:-4] + "'", ascii(text), repr(text.encode("utf-8", "replace"))[1:])
    return {text, html.escape(text), *(form[1:-1] for form in (*python, json.dumps(text), plain_json, go, quote(text)))}


def _mask(text: str, spellings: list[str]) -> str:
    # pprint breaks a long string into adjacent literals, at its spaces.
    if spellings and (joined := _BROKEN_LITERAL.sub("", text)) != text:
        text = joined if any(joined.count(secret) > text.count(secret) for secret in spellings) else text
    if present := sorted((secret for secret in spellings if secret in text), key=len, reverse=True):
        patterns = (re.escape(s) if len(s) >= _DISTINCTIVE else rf"(?<!\w){re.escape(s)}(?!\w)" for s in present)
        # The mask itself comes first, so that a secret which is part of it is not masked again.
        text = re.sub("|".join([re.escape(MASK), *patterns]), MASK, text)
    if not spellings or "..." not in text:
        return text
    pieces = text.split("...")
    for index in range(len(pieces) - 1):
        if length := _overlap(pieces[index][::-1], spellings, reverse=True):
            pieces[index] = pieces[index][:-length] + MASK
        if length := _overlap(pieces[index + 1], spellings, reverse=False):
            pieces[index + 1] = MASK + pieces[index + 1][length:]
    return "...".join(pieces)


def _overlap(text: str, spellings: list[str], *, reverse: bool) -> int:
    """The length of the longest end of a secret that `text` starts with."""
    if len(text) < _SHORTEST:
        return 0
    start = text[:_SHORTEST]
    longest = 0
    for spelling in spellings:
        secret = spelling[::-1] if reverse else spelling
        at = secret.find(start)
        while at != -1 and not text.startswith(secret[at:]):
            at = secret.find(start, at + 1)
        if at != -1:
            longest = max(longest, len(secret) - at)
    return longest
