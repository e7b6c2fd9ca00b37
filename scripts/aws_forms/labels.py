"""Reads labels.txt, whose first lines describe its form."""

import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path


@dataclass
class Label:
    service: str = ""
    resource: str = ""
    fills: list[str] = field(default_factory=list)
    forms: dict[str, str] = field(default_factory=dict)
    note: str = ""


def read(resources: list[str], data_sources: list[str]) -> dict[str, Label]:
    """A label for each resource, and for each data source that a row names in full."""
    labels, prefixes, prefix, service = {name: Label() for name in resources}, {}, "", ""
    for line in Path(__file__).with_name("labels.txt").read_text().splitlines():
        if heading := re.fullmatch(r"\[(\S+) (\S+)\]", line):
            prefix, service = f"aws_{heading[1]}".removesuffix("_-"), heading[2]
            prefixes[prefix] = service
        elif line and not line.startswith("#"):
            row, _, note = line.partition(" # ")
            patterns, *words = (word.replace("\\ ", " ") for word in re.split(r"(?<!\\) ", row))
            for pattern in (f"{prefix}_{each}".removesuffix("_.") for each in patterns.split(",")):
                if pattern in data_sources:
                    labels.setdefault(pattern, Label())
                if not (names := [name for name in labels if fnmatchcase(name, pattern)]):
                    raise SystemExit(f"error: labels.txt names {pattern}, which the provider does not have")
                for name in names:
                    _add(labels[name], service, words, note)
    for name, label in labels.items():
        starts = [start for start in prefixes if f"{name}_".startswith(f"{start}_") and start != "aws"]
        label.service = label.service or (prefixes[max(starts, key=len)] if starts else "")
    return labels


def _add(label: Label, service: str, words: list[str], note: str) -> None:
    label.service, label.note, fills = service, note or label.note, []
    for word in words:
        if word.startswith("@"):
            label.resource = word[1:]
        elif form := re.fullmatch(r"(\w+)=(.*)", word):
            label.forms[form[1]] = form[2]
        else:
            fills.append(word)
    label.fills = fills or label.fills
