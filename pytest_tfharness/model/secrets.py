"""Sensitive values, and text with them masked.

The engine's own marks are not enough: it drops them in places such as `terraform_data.output`. So a value
that was sensitive anywhere is masked everywhere, by its text.
"""

from __future__ import annotations

import functools
import html
import json
import re
import threading
import unicodedata
from collections.abc import Container, Iterable, Iterator, Mapping
from urllib.parse import unquote

from pytest_tfharness.model.addresses import quote
from pytest_tfharness.model.encodings import in_base64, in_url, passwords_in_urls
from pytest_tfharness.model.redaction import DISTINCTIVE, redact, without_url_passwords
from pytest_tfharness.model.redaction import MASK as MASK
from pytest_tfharness.model.spellings import EDGE, Spellings
from pytest_tfharness.model.values import bare, texts_in

_SECRET_NAME = re.compile(
    r"password|passwd|passphrase|secret(?!.*(?:_id|_arn|_name|_path)$)|token$|private_key(?:$|_pem|_open)"
    r"|(?:access|api|client|encryption)_key$|bcrypt_hash|credentials$",
    re.IGNORECASE,
)
# People name their own variables more freely than providers do their settings.
_SECRET_WORD = re.compile(r"(?:_pass|_pwd|^pass|apikey|(?:secret|signing|license|master|account)_key)$")
# Such a word at the end of a name says that the value describes a secret, or says how it is encoded.
_DESCRIBING = re.compile(
    r"(?:^|(?<!_by)(?<!_per)_)"
    r"(?:id|arn|name|username|host|path|file|length|policy|type|version|description|prefix|region|enabled|days)s?$"
)
_ENCODING = re.compile(r"(?:_(?:base64|b64|json|value|wo))?s?$")
# These stand in for a password in examples and emulators, or set an option. Reports need them as ordinary words.
_COMMON = {
    *("password", "changeme", "postgres", "terraform", "localstack", "placeholder"),
    *("required", "optional", "disabled"),
}
_DEEPEST = 100
# No kind of quoting changes these characters.
_PLAIN = re.compile(r"[ !#-%(-;=?-\[\]-z|-~]*")
_indexing = threading.RLock()


def is_secret_name(name: str) -> bool:
    """Whether an attribute, setting or environment variable with this name usually holds a credential."""
    return _SECRET_NAME.search(name) is not None


@functools.lru_cache(maxsize=4096)
def suggests_secret(name: str) -> bool:
    """Whether to mask what has this name, be it written `api_key`, `apiKeys` or `API-KEY`."""
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[-. ]", "_", name).lower()
    if _DESCRIBING.search(words):
        return False
    return any(is_secret_name(form) or _SECRET_WORD.search(form) for form in (words, _ENCODING.sub("", words)))


class Secrets:
    """One stack's secrets, which its errors hide. Each is also added to `ALL`, which reports and reprs hide."""

    def __init__(self, parent: Secrets | None = None) -> None:
        self.spellings: set[str] = set()
        # The secrets as they were learnt, and those whose encoded forms the index still lacks.
        self._texts: set[str] = set()
        self._unencoded: set[str] = set()
        self._parent = parent
        self._index = Spellings()
        self._indexed = True

    def __bool__(self) -> bool:
        return bool(self.spellings)

    @property
    def texts(self) -> list[str]:
        """The secrets as they were learnt, for another process to learn."""
        with _indexing:
            return list(self._texts)

    def learn(self, value: object) -> None:
        """Remember every string and long number in `value`."""
        for text in texts_in(value):
            if len(text.strip()) >= EDGE and text not in self._texts and text not in ("true", "false", "null"):
                forms = {text, unicodedata.normalize("NFC", text)}
                self._add(forms, {spelling for form in forms for spelling in _spell(form) if len(spelling) >= EDGE})
                self.learn_likely([*_credentials_in(text), *_url_passwords_in(text)])

    def learn_from(self, other: Secrets) -> None:
        """Remember all that `other` knows."""
        self._add(other._texts - self._texts, other.spellings - self.spellings)

    def learn_named(self, values: object) -> None:
        """Remember, at any depth, the values whose names say that they are credentials, and the passwords in URLs.

        `values` may be anything, since a test's arguments are learnt before they are checked.
        """
        self.learn_likely(_likely_in(values, set()))

    def learn_urls(self, value: object) -> None:
        """Remember the password of each URL in `value`."""
        self.learn_likely(password for text in texts_in(value) for password in _url_passwords_in(text))

    def learn_likely(self, values: Iterable[object]) -> None:
        """Remember values that may be secret. A short one, such as an emulator's "testing", would garble reports."""
        texts = (value for value in values if isinstance(value, str))
        self.learn([text for text in texts if len(text) >= DISTINCTIVE and text.lower() not in _COMMON])

    def learn_passed_on(self, value: object) -> set[str]:
        """Remember and return any stack's secrets that occur in `value`, which is given to this stack."""
        if not ALL:
            return set()
        known, text = ALL._searchable(), "\0".join(texts_in(value))
        self.learn(found := {text[start:end] for start, end in known.whole(text, known.edges_in(text))})
        return found

    def mask(self, text: str) -> str:
        """`text` without these secrets, what is left of one that was shortened or compared, or a URL's password."""
        return without_url_passwords(redact(text, self._searchable()) if self.spellings else text)

    def _add(self, texts: set[str], spellings: set[str]) -> None:
        if texts:
            with _indexing:
                self._unencoded |= texts - self._texts
                self._texts |= texts
                self.spellings |= spellings
                self._indexed = False
            if self._parent is not None:
                self._parent._add(texts, spellings)  # noqa: SLF001

    def _searchable(self) -> Spellings:
        """The index is brought up to date only when it is needed: most stacks' secrets are never searched for."""
        if not self._indexed:
            with _indexing:
                encoded = {form for text in self._unencoded for form in _encoded(text)}
                self._index.add((self.spellings | encoded) - self._index.members)
                self._unencoded, self._indexed = set(), True
        return self._index


ALL = Secrets()


def mask(text: str) -> str:
    return ALL.mask(text)


def masked_repr(values: Mapping[str, object], sensitive: Container[str]) -> str:
    """The repr of a dict, without the values whose names are `sensitive`, and without any other secret."""
    shown = (f"{name!r}: {MASK if name in sensitive else repr(value)}" for name, value in values.items())
    return mask("{" + ", ".join(shown) + "}")


def _likely_in(value: object, seen: set[tuple[int, bool]], *, named: bool = False, depth: int = 0) -> Iterator[str]:
    """`named` says that the value, or one that holds it, has a secret's name."""
    value = bare(value)
    if isinstance(value, str):
        yield from _url_passwords_in(value)
        if named:
            yield value
    elif isinstance(value, Mapping | list | tuple | set | frozenset):
        if depth > _DEEPEST or (id(value), named) in seen:
            return
        seen.add((id(value), named))
        for key, item in value.items() if isinstance(value, Mapping) else ((None, item) for item in value):
            inner = named
            if isinstance(key, str):
                inner = suggests_secret(key) or (named and not _DESCRIBING.fullmatch(key.lower()))
            yield from _likely_in(item, seen, named=inner, depth=depth + 1)


def _url_passwords_in(text: str) -> list[str]:
    """Each password of a URL in `text`, both as it is written and decoded."""
    return [form for start, end in passwords_in_urls(text) for form in (text[start:end], unquote(text[start:end]))]


def _credentials_in(secret: str) -> list[object]:
    """The credentials inside a secret that is JSON, since a stack may pick its fields out.

    Its other fields, such as a host or a project, are left out: masking them would garble reports.
    """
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


def _encoded(text: str) -> set[str]:
    """A secret's forms in a URL and in base64. An encoded text, such as a script, often has it in JSON's quoting."""
    data, stripped, in_json = (
        form.encode("utf-8", "replace") for form in (text, text.strip(), _in_go_json(text)[1:-1])
    )
    forms = in_url(data).union(*map(in_base64, {data, stripped, in_json}))
    return {form for form in forms if len(form) >= EDGE}


def _in_go_json(text: str) -> str:
    return re.sub("[<>&\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", json.dumps(text, ensure_ascii=False))


def _quoted(text: str) -> set[str]:
    """The text as it is, and in Python's, JSON's, Go's, HCL's and XML's quoting."""
    plain_json, go = json.dumps(text, ensure_ascii=False), _in_go_json(text)
    python = (repr(text), repr(text + "'\"")[:-4] + "'", ascii(text), repr(text.encode("utf-8", "replace"))[1:])
    return {text, html.escape(text), *(form[1:-1] for form in (*python, json.dumps(text), plain_json, go, quote(text)))}
