"""Sensitive values, and text with them masked.

The engine's own marks are not enough: it drops them in places such as `terraform_data.output`. So a value
that was sensitive anywhere is masked everywhere, by its text.
"""

from __future__ import annotations

import html
import json
import re
import threading
import unicodedata
from collections.abc import Container, Iterable, Iterator, Mapping

from pytest_tfharness.model.addresses import quote
from pytest_tfharness.model.redaction import DISTINCTIVE, redact
from pytest_tfharness.model.redaction import MASK as MASK
from pytest_tfharness.model.spellings import EDGE, Spellings
from pytest_tfharness.model.values import texts_in

_SECRET_NAME = re.compile(
    r"password|passwd|passphrase|secret(?!.*(?:_id|_arn|_name|_path)$)|token$|private_key(?:$|_pem|_open)"
    r"|(?:access|api|client|encryption)_key$|bcrypt_hash|credentials$",
    re.IGNORECASE,
)
# No kind of quoting changes these characters.
_PLAIN = re.compile(r"[ !#-%(-;=?-\[\]-z|-~]*")
_indexing = threading.RLock()


def is_secret_name(name: str) -> bool:
    """Whether an attribute, setting or environment variable with this name usually holds a credential."""
    return _SECRET_NAME.search(name) is not None


class Secrets:
    """One stack's secrets, which its errors hide. Each is also added to `ALL`, which reports and reprs hide."""

    def __init__(self, parent: Secrets | None = None) -> None:
        self.spellings: set[str] = set()
        self._parent = parent
        self._index = Spellings()
        self._indexed = True

    def __bool__(self) -> bool:
        return bool(self.spellings)

    def learn(self, value: object) -> None:
        """Remember every string and long number in `value`."""
        for text in texts_in(value):
            if len(text.strip()) >= EDGE and text not in self.spellings and text not in ("true", "false", "null"):
                forms = {text, unicodedata.normalize("NFC", text)}
                self._add({spelling for form in forms for spelling in _spell(form) if len(spelling) >= EDGE})
                self.learn_likely(_credentials_in(text))

    def learn_from(self, other: Secrets) -> None:
        """Remember all that `other` knows."""
        self._add(other.spellings - self.spellings)

    def learn_named(self, values: Mapping[str, object]) -> None:
        """Remember the values whose names say that they are credentials."""
        self.learn_likely(value for name, value in values.items() if is_secret_name(name))

    def learn_likely(self, values: Iterable[object]) -> None:
        """For a guess. A short one, such as an emulator's key "testing", would only garble reports."""
        self.learn([value for value in values if isinstance(value, str) and len(value) >= DISTINCTIVE])

    def learn_passed_on(self, value: object) -> set[str]:
        """Remember and return the secrets of any stack that are in `value`, which this one is given."""
        if not ALL:
            return set()
        known, text = ALL._searchable(), "\0".join(texts_in(value))
        self.learn(found := {text[start:end] for start, end in known.whole(text, known.edges_in(text))})
        return found

    def mask(self, text: str) -> str:
        """`text` without these secrets, nor what is left of one that was shortened or compared."""
        return redact(text, self._searchable()) if self.spellings else text

    def _add(self, spellings: set[str]) -> None:
        if spellings:
            with _indexing:
                self.spellings |= spellings
                self._indexed = False
            if self._parent is not None:
                self._parent._add(spellings)  # noqa: SLF001

    def _searchable(self) -> Spellings:
        """The index is brought up to date only when it is needed: most stacks' secrets are never searched for."""
        if not self._indexed:
            with _indexing:
                if not self._index.members <= self.spellings:
                    self._index = Spellings()
                self._index.add(self.spellings - self._index.members)
                self._indexed = True
        return self._index


ALL = Secrets()


def mask(text: str) -> str:
    return ALL.mask(text)


def masked_repr(values: Mapping[str, object], sensitive: Container[str]) -> str:
    """As a dict's, without the values whose names are `sensitive`, and without any other secret."""
    shown = (f"{name!r}: {MASK if name in sensitive else repr(value)}" for name, value in values.items())
    return mask("{" + ", ".join(shown) + "}")


def _credentials_in(secret: str) -> list[object]:
    """A stack picks fields out of a secret that is JSON. Masking its host or project too would garble reports."""
    if not secret.lstrip().startswith("{"):
        return []
    fields: list[tuple[str, object]] = []
    try:
        json.loads(secret, object_pairs_hook=fields.extend)
    except (ValueError, RecursionError):
        return []
    return [value for name, value in fields if is_secret_name(name) or name.lower().endswith("key")]


def _spell(text: str) -> Iterator[str]:
    """The forms that a secret takes when it is quoted, and quoted again: say by the engine, and then by pytest."""
    if _PLAIN.fullmatch(text):
        yield from (text, text.strip())
        return
    forms = {twice for once in _quoted(text) for twice in _quoted(once)}
    yield from (text.strip(), *forms, *(form.replace("\\", "\\\\") for form in forms))
    if "\n" in text:
        yield from (line.strip() for line in text.split("\n") if len(line.strip()) >= 2 * DISTINCTIVE)


def _quoted(text: str) -> set[str]:
    """As it is, and in Python's, JSON's, Go's, HCL's and XML's quoting."""
    plain_json = json.dumps(text, ensure_ascii=False)
    go = re.sub("[<>&\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", plain_json)
    python = (repr(text), repr(text + "'\"")[:-4] + "'", ascii(text), repr(text.encode("utf-8", "replace"))[1:])
    return {text, html.escape(text), *(form[1:-1] for form in (*python, json.dumps(text), plain_json, go, quote(text)))}
