"""Takes secrets out of a text: whole ones, and the pieces that shortening and comparing leave of them."""

from __future__ import annotations

import bisect
import re
from collections.abc import Iterable, Iterator

from pytest_tfharness.model.spellings import EDGE, Spellings

MASK = "(sensitive)"
# Below this length a secret is masked only as a whole word, or "test" would blot out half of a report.
DISTINCTIVE = 8
# What unittest keeps, after a cut, of the start that two strings have in common.
_KEPT_IN_COMMON = 5

# These are compiled on first use, which a run without secrets never reaches.
_BROKEN_LITERAL = r"""['"]\n *b?['"]"""
# What reprlib, pytest and unittest put in place of the text that they leave out.
_CUT = r"\.\.\.+|\[\d+ chars\]| \[truncated\]\.\.\."
# The message of a failed comparison, and the diff below it.
_COMPARISON = (
    r"(?m)^(?:.*(?:Error: |\[\d+ chars\]).* != |.*\[\d+ chars\]|(?:E +|.*Error: )assert .* == |\A.*['\"\]})] != ).*"
    r"(?:\n(?:E(?: .*)?|[-+? ] .*|(?:First|Second) .*|b?['\"\[{(].*|)$)*"
)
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


def _is_whole_word(text: str, start: int, end: int) -> bool:
    return not re.search(r"\w", text[max(start - 1, 0) : start] + text[end : end + 1])


def _blot(text: str, spans: Iterable[Span]) -> str:
    """Spans that overlap get one mask."""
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
    """The start of a secret before a cut, its end after one, and its middle between two."""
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
        for length in range(1, EDGE):
            before, after = start - length, end + length
            if before > 0 and _is_stub(text[before:start], text[before - 1], certain):
                spans += [(before, start)] if known.one_starts_with(text, before, start) else []
            if after < len(text) and _is_stub(text[end:after], text[after], certain):
                spans += [(end, after)] if known.one_ends_with(text, end, after) else []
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
    size = min(end - start, DISTINCTIVE)
    if size < (EDGE if certain else DISTINCTIVE) or text.find("\n", start, end) != -1:
        return False
    return all(known.one_holds(text[at : at + size]) for at in range(start, end - size + 1))


def _redact_comparison(text: str, known: Spellings) -> str:
    """A value that nearly equals a secret gives most of it away, and the `?` line below says where it differs."""
    lines: list[str] = []
    for line in text.split("\n"):
        if not (lines and MASK in lines[-1] and re.fullmatch(_HINT, line)):
            lines.append(_blot(line, _shared_pieces(line, known)))
    return "\n".join(lines)


def _shared_pieces(line: str, known: Spellings) -> Iterator[Span]:
    """Each word of `line` that has a piece of a secret in it."""
    pieces = [(at, at + DISTINCTIVE) for at in range(len(line) - DISTINCTIVE + 1)]
    pieces += [(cut.end(), cut.end() + _KEPT_IN_COMMON) for cut in re.finditer(r"\[\d+ chars\](?=.{5})", line)]
    if short := re.fullmatch(_DIFF_LINE, line):
        pieces.append(short.span(1))
    shared = [(start, end) for start, end in pieces if line[start:end].strip() and known.one_holds(line[start:end])]
    if not shared:
        return
    # Quotes, cuts and masks end a word, as spaces do.
    spaced = re.sub(rf"""{_CUT}|{re.escape(MASK)}|['"]""", lambda match: " " * len(match[0]), line)
    words = [word.span() for word in re.finditer(r"\S+", spaced)]
    for start, end in shared:
        first, last = bisect.bisect_right(words, start, key=lambda word: word[1]), bisect.bisect_left(words, (end, 0))
        if first < last:
            yield words[first][0], words[last - 1][1]
