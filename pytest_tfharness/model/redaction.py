"""Takes secrets out of a text: whole ones, and the pieces that shortening and comparing leave of them."""

from __future__ import annotations

import bisect
import re
from collections.abc import Iterable

from pytest_tfharness.model.encodings import passwords_in_urls
from pytest_tfharness.model.spellings import EDGE, Spellings

MASK = "(sensitive)"
# Below this length a secret is masked only as a whole word, or "test" would blot out half of a report.
DISTINCTIVE = 8

# These are compiled on first use, which a run without secrets never reaches.
_BROKEN_LITERAL = r"""['"]\n *b?['"]"""
# What reprlib, pytest and unittest put in place of the text that they leave out.
_CUT = r"\.\.\.+|\[\d+ chars\]| \[truncated\]\.\.\."
# The message of a failed comparison, and the diff below it.
_COMPARISON = (
    r"(?m)^(?:(?=.*Error: )(?=.* != )|(?=.*\[\d+ chars\])|(?=E +assert |.*Error: assert )(?=.* == )"
    r"|\A(?=.*['\"\]})] != )).*"
    r"(?:\n(?:E(?: .*)?|[-+? ] .*|(?:First|Second) .*|b?['\"\[{(].*|)$)*"
)
# What unittest keeps, after a cut, of the start that two strings have in common.
_KEPT_IN_COMMON = r"\[\d+ chars\](.{5})"
_HINT = r"(?:E +)?\? [-+^\s]*"
_DIFF_LINE = r"""(?:E +)?[-+ ] +(?:b?['"])?(.{4,7}?)(?:['"][,\])}]*)?"""

Span = tuple[int, int]


def redact(text: str, known: Spellings) -> str:
    edges = known.edges_in(text)
    found = list(known.whole(text, edges)) if edges else []
    # pprint breaks a long string into adjacent literals, at its spaces.
    if "\n" in text and (joined := re.sub(_BROKEN_LITERAL, "", text)) != text:
        joined_edges = known.edges_in(joined)
        if len(in_joined := list(known.whole(joined, joined_edges))) > len(found):
            text, edges, found = joined, joined_edges, in_joined
    spans = [span for span in found if span[1] - span[0] >= DISTINCTIVE or _is_whole_word(text, *span)]
    counted = " chars]" in text
    if counted or "..." in text:
        spans += _around_cuts(text, edges, known)
    text = _blot(text, spans)
    if counted or " != " in text or " == " in text:
        text = re.sub(_COMPARISON, lambda match: _redact_comparison(match[0], known), text)
    return text


def without_url_passwords(text: str) -> str:
    """Mask the passwords in URLs. Their position identifies them, so they need not have been learnt."""
    return _blot(text, passwords_in_urls(text)) if "://" in text else text


def _is_whole_word(text: str, start: int, end: int) -> bool:
    return not re.search(r"\w", text[max(start - 1, 0) : start] + text[end : end + 1])


def _blot(text: str, spans: Iterable[Span]) -> str:
    """Replace each span with the mask. Spans that overlap get one mask."""
    parts, done = [], 0
    for start, end in sorted(spans):
        # A secret that is part of the mask itself is not masked again.
        if text.find(MASK, max(end - len(MASK), 0), start + len(MASK)) != -1:
            continue
        if start >= done:
            parts += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*parts, text[done:]])


def _around_cuts(text: str, edges: list[int], known: Spellings) -> list[Span]:
    """Find what shortening left of a secret: its start before a cut, its end after one, or its middle between two."""
    cuts = [match.span() for match in re.finditer(_CUT, text)]
    spans, opened, closed = [], set(), set()
    for at in edges:
        following = bisect.bisect_left(cuts, (at + EDGE, 0))
        if following < len(cuts) and known.one_starts_with(text, at, cuts[following][0]):
            spans.append((at, cuts[following][0]))
            opened.add(following)
        if following and (start := cuts[following - 1][1]) <= at and known.one_ends_with(text, start, at + EDGE):
            spans.append((start, at + EDGE))
            closed.add(following - 1)
    for index, (start, end) in enumerate(cuts):
        certain = index in opened or index in closed or text[start] != "."
        if not text[max(start - EDGE, 0) : start].isalnum():
            for before in range(max(start - EDGE + 1, 1), start):
                if _is_stub(text[before:start], text[before - 1], certain) and known.one_starts_with(
                    text, before, start
                ):
                    spans.append((before, start))
        if not text[end : end + 1].isspace():
            for after in range(end + 1, min(end + EDGE, len(text))):
                if _is_stub(text[end:after], text[after], certain) and known.one_ends_with(text, end, after):
                    spans.append((end, after))
        if index + 1 < len(cuts) and _is_middle(text, end, cuts[index + 1][0], known, certain):
            spans.append((end, cuts[index + 1][0]))
            opened.add(index + 1)
    return spans


def _is_stub(piece: str, neighbour: str, certain: bool) -> bool:
    """Whether so few characters can be what is left of a value, as in `'ab...` and `key=ab...`, and not a word."""
    if neighbour.isalnum() or (neighbour.isspace() and not certain):
        return False
    return any(map(str.isalnum, piece)) or (certain and neighbour in "'\"")


def _is_middle(text: str, start: int, end: int, known: Spellings, certain: bool) -> bool:
    if text.find("\n", start, end) != -1:
        return False
    middle, size = text[start:end], min(end - start, DISTINCTIVE)
    # pytest cuts a long explanation at the end of a line, even in a value that it has already shortened.
    if not certain and (" " in middle or size < DISTINCTIVE or text[end + 3 : end + 4] not in ("", "\n")):
        return False
    pieces = {middle[at : at + size] for at in range(len(middle) - size + 1)}
    return size >= EDGE and bool(known.held({middle[:size]})) and known.held(pieces) == pieces


def _redact_comparison(text: str, known: Spellings) -> str:
    """Mask the words of a failed comparison that share a piece with a secret.

    A value that nearly equals a secret gives most of it away, and the `?` line below it says where it differs.
    """
    suspects = [(line, _suspect_pieces(line)) for line in text.split("\n")]
    held = known.held({line[start:end] for line, pieces in suspects for start, end in pieces})
    lines: list[str] = []
    for line, pieces in suspects:
        if not (lines and MASK in lines[-1] and re.fullmatch(_HINT, line)):
            shared = [(start, end) for start, end in pieces if line[start:end] in held]
            lines.append(_blot(line, _words_with(line, shared)) if shared else line)
    return "\n".join(lines)


def _suspect_pieces(line: str) -> list[Span]:
    pieces = [(at, at + DISTINCTIVE) for at in range(len(line) - DISTINCTIVE + 1)]
    pieces += [cut.span(1) for cut in re.finditer(_KEPT_IN_COMMON, line)]
    if short := re.fullmatch(_DIFF_LINE, line):
        pieces.append(short.span(1))
    return pieces


def _words_with(line: str, shared: list[Span]) -> list[Span]:
    # Quotes, cuts and masks end a word, as spaces do.
    spaced = re.sub(rf"""{_CUT}|{re.escape(MASK)}|['"]""", lambda match: " " * len(match[0]), line)
    words = [word.span() for word in re.finditer(r"\S+", spaced)]
    ends = [end for _, end in words]
    reached = {(bisect.bisect_right(ends, start), bisect.bisect_left(words, (end, 0))) for start, end in shared}
    return [(words[first][0], words[last - 1][1]) for first, last in reached if first < last]
