"""Puts a summary into Markdown of a limited size. Users' text is only ever inside code, where nothing is markup."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

_CUT = "This summary was cut to fit its size limit. The job's log has the rest."
# Control characters, those that reorder or break a line, and bytes that are not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# GitHub's parser counts no more than 80 backticks around a span, and 255 in a fence.
_MANY_BACKTICKS = re.compile("`{40}(?=`)")
_LONGEST_NAME = 300
# In bytes. Rather than cut each entry to less, the last ones are left out.
_LEAST_ENTRY = 2000
# In bytes, for the line that counts them.
_OMISSION = 50


@dataclass(frozen=True)
class Entry:
    """`text` and `name` may be anything. `label` is a few words of our own."""

    text: str
    label: str = ""
    name: str = ""


def render(verdict: str, counts: str, sections: Mapping[str, Sequence[Entry]], room: int) -> str:
    """At most `room` bytes, except that the verdict and the counts are always there. Only entries may quote users."""
    head = f"## tfharness: {verdict}\n\n{counts}.\n\n"
    printable = {title: [_printable(entry) for entry in entries] for title, entries in sections.items() if entries}
    parts = {title: _heading(title) + "".join(map(_entry, entries)) for title, entries in printable.items()}
    if _size(head) + sum(map(_size, parts.values())) > room:
        head += f"**{_CUT}**\n\n"
        room -= _size(head)
        # The smallest first, so that a thousand failures cannot crowd out the one thing that was left behind.
        for done, title in enumerate(sorted(parts, key=lambda title: _size(parts[title]))):
            if _size(parts[title]) > (share := room // (len(parts) - done)):
                parts[title] = _cut_section(title, printable[title], share)
            room -= _size(parts[title])
    return head + "".join(parts.values())


def _cut_section(title: str, entries: Sequence[Entry], room: int) -> str:
    shown = [_heading(title)]
    if (room := room - _size(shown[0]) - _OMISSION) < 0:
        return ""
    for done, entry in enumerate(entries):
        text = _cut_entry(entry, max(room // (len(entries) - done), _LEAST_ENTRY))
        if (room := room - _size(text)) < 0:
            shown.append(f"Left out here: {len(entries) - done}.\n\n")
            break
        shown.append(text)
    return "".join(shown)


def _cut_entry(entry: Entry, room: int) -> str:
    keep = room
    while _size(text := _entry(replace(entry, text=_shortened(entry.text, keep, "\n")))) > room and keep:
        keep = keep * 7 // 8
    return text


def _shortened(text: str, keep: int, gap: str) -> str:
    if len(text) <= keep:
        return text
    end = keep // 4
    return gap.join([text[: keep - end], f"({len(text) - keep} characters cut)", text[len(text) - end :]])


def _printable(entry: Entry) -> Entry:
    name = _shortened(_escaped(entry.name).replace("\n", r"\n"), _LONGEST_NAME, " ")
    return replace(entry, text=_escaped(entry.text.replace("\r\n", "\n")).strip("\n"), name=name)


def _escaped(text: str) -> str:
    return _MANY_BACKTICKS.sub(r"\g<0> ", _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text))


def _heading(title: str) -> str:
    return f"### {title}\n\n"


def _entry(entry: Entry) -> str:
    quote, fence = _backticks(entry.name, 1), _backticks(entry.text, 3)
    # Never at the start of a line, where three backticks would open a block.
    caption = f"**{entry.label or 'In'}** {quote} {entry.name} {quote}\n\n" if entry.name else ""
    # Markdown takes the fence's indentation off each line. GitLab obeys a line that starts with a slash, and some of
    # its versions lose track of a fence that holds another.
    return caption + "".join(f" {line}\n" for line in (f"{fence}text", *entry.text.split("\n"), fence)) + "\n"


def _backticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _size(text: str) -> int:
    return len(text.encode())
