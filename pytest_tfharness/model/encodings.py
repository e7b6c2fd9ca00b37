"""What a secret looks like in base64 and in a URL."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator
from urllib.parse import quote_from_bytes

# The engine's `urlencode` escapes all that it may. These are left as they are by Python's `quote`, by Go in a step of
# a path and in a password, and by JavaScript.
_LEFT_IN_URL = ("/", "$&+=:@", "$&+,;=", "!*'()")
_ESCAPES = {character: f"%{ord(character):02X}" for character in "".join(_LEFT_IN_URL)}
_NEVER_ESCAPED = re.compile(rb"[\w.~-]*")

# After the first colon, digits that end a host are a port. A password that was not encoded may hold `@` or `/`.
_AFTER_USER = re.compile(
    r"""://(?:[^\s"/:\[]*:(?!\d+[,;'])([^\s"/]{1,4096})|[^\s"/:\[@]*:(?!\d+[/?#,;'])([^\s"@]{1,256}))@(?!sha256:)"""
)
_IN_QUERY = re.compile(r"""[?&;][\w.-]{0,40}(?i:password|passwd|pwd|secret|token)=([^\s"'&;<>]+)""")
# A line of source code shows where a password goes, and the reader needs to see that.
_PLACEHOLDER = re.compile(r"\$?\{.*\}|\$\{.*|\$[A-Z_]+|%[sv]|<[\w-]+>|\*+")


def passwords_in_urls(text: str) -> Iterator[tuple[int, int]]:
    """The start and the end of each password, as in `db://user:PASSWORD@host` and `db://host?password=PASSWORD`."""
    if "://" not in text:
        return
    found = list(_AFTER_USER.finditer(text)) if "@" in text else []
    for url in re.finditer(r'://[^\s"]+', text):
        found += _IN_QUERY.finditer(text, *url.span())
    for match in found:
        group = match.lastindex or 0
        if not _PLACEHOLDER.fullmatch(match[group]):
            yield match.span(group)


def in_base64(data: bytes) -> set[str]:
    """The forms of `data` in both base64 alphabets.

    One is `data` encoded by itself. The others are the characters that it alone decides inside longer data, at each of
    the three alignments.
    """
    whole = base64.b64encode(data).decode()
    forms = {whole, whole.rstrip("=")}
    for before in range(3):
        # A character stands for 6 bits, so one at either end can have bits of a neighbour.
        start, end = (before * 8 + 5) // 6, (before + len(data)) * 8 // 6
        forms.add(base64.b64encode(bytes(before) + data)[start:end].decode())
    return forms | {form.replace("+", "-").replace("/", "_") for form in forms}


def in_url(data: bytes) -> set[str]:
    """The percent-encoded forms of `data`, with a space as `%20` and as `+`."""
    if _NEVER_ESCAPED.fullmatch(data):
        return set()
    forms = {strict := quote_from_bytes(data, "")}
    for left in _LEFT_IN_URL:
        form = strict
        for character in left:
            form = form.replace(_ESCAPES[character], character)
        forms.add(form)
    return forms | {form.replace("%20", "+") for form in forms}
