"""Compare what a stack did on an emulator with what it did under the mock."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from itertools import pairwise
from typing import Any

from benchmarks.conformance.corrections import Changes, Correction
from benchmarks.conformance.forms import form_of, has_form, is_fixed, words
from benchmarks.conformance.recording import STEPS, UNKNOWN_TEXT, Recording, Step

_ID_OR_ARN = re.compile(r"(^|[._])(id|arn)s?$")
# Addresses, secrets and digests that `forms` may find no random word in.
_GENERATED = re.compile(
    r"(^|[._])(ips?|ip_address|ip_list|private_dns|private_dns_name|public_dns|mac_address|fingerprint|password"
    r"|password_v4|secret|token|etag|sha256)$"
)


class Topic(Enum):
    ACTIONS = "Planned actions"
    SETTLING = "Plans after an apply"
    CHANGES = "Attributes that change"
    DEFAULTS = "Defaults that the cloud fills in"
    EMPTY = "Attributes that the cloud leaves empty"
    FORMS = "Forms of ids and ARNs"


@dataclass(frozen=True)
class Finding:
    """`subject` is what is counted once. It agrees only if it does at every address and step, its `place`."""

    topic: Topic
    subject: str
    place: str
    agrees: bool
    expected: str
    mock: str


class Comparison:
    def __init__(self, corrections: Iterable[Correction], fixed_words: Iterable[str]) -> None:
        """`fixed_words` look random and are not, such as the number of the account."""
        self.findings: list[Finding] = []
        self.types: set[str] = set()
        self._fixed = set(fixed_words)
        self._corrections: dict[tuple[str, str], Any] = {}
        self._needed: set[tuple[str, str]] = set()
        for correction in corrections:
            kind = correction.action if isinstance(correction, Changes) else type(correction).__name__
            for attribute in correction.attributes.split():
                if self._corrections.setdefault((kind, attribute), correction) is not correction:
                    raise ValueError(f"{attribute} has two corrections of the kind {kind}")

    def add(self, real: Recording, mock: Recording) -> None:
        for name in STEPS:
            self.findings += self._actions(name, real[name], mock[name])
            for address in real[name].state:
                self.types.add(_type(address))
                self.findings += self._values(name, address, real[name], mock[name])
        for before, name in pairwise(STEPS):
            for address, action in real[name].actions.items():
                if action in ("update", "replace"):
                    sides = [
                        (leaves(side[before].state.get(address)), leaves(side[name].state.get(address)))
                        for side in (real, mock)
                    ]
                    self.findings += self._changes(name, address, action, *sides)

    def subjects(self, topic: Topic) -> dict[str, Finding]:
        """For each subject, its first disagreement if it has one."""
        found: dict[str, Finding] = {}
        for finding in self.findings:
            if finding.topic is topic and (finding.subject not in found or found[finding.subject].agrees):
                found[finding.subject] = finding
        return dict(sorted(found.items()))

    def disagreements(self, topic: Topic) -> list[Finding]:
        return [finding for finding in self.subjects(topic).values() if not finding.agrees]

    def needless_corrections(self) -> list[str]:
        """Those for the compared types that the emulator agrees with, or that nothing was compared with."""
        unused = self._corrections.keys() - self._needed
        return sorted(f"{attribute} ({kind})" for kind, attribute in unused if _type(attribute) in self.types)

    def _actions(self, name: str, real: Step, mock: Step) -> Iterator[Finding]:
        for address in sorted(real.actions.keys() | mock.actions.keys()):
            subject = f"{address}, {name}"
            expected, got = (side.actions.get(address, "no plan") for side in (real, mock))
            yield Finding(Topic.ACTIONS, subject, name, expected == got, expected, got)

            expected, got = _second_plan(real, address), _second_plan(mock, address)
            keys = {("Settles", f"{_type(address)}.{path}") for path in _unsettled_attributes(real, address)}
            if keys and keys <= self._corrections.keys():
                self._needed |= keys
                expected = "no-op"
            yield Finding(Topic.SETTLING, subject, name, expected == got, expected, got)

    def _changes(
        self, name: str, address: str, action: str, real: tuple[dict, dict], mock: tuple[dict, dict]
    ) -> Iterator[Finding]:
        for path in sorted({path for state in (*real, *mock) for path in state}):
            # The older SDK writes false and 0 for null when it pleases.
            (old, new), (mock_old, mock_new) = ([state.get(path) or None for state in side] for side in (real, mock))
            changes, attribute = old != new, f"{_type(address)}.{path}"
            expected = f"{_show(old)} -> {_show(new)}" if changes else f"stays {_show(old)}"
            if correction := self._corrections.get((action, attribute)):
                if correction.changes != changes:
                    self._needed.add((action, attribute))
                changes, expected = correction.changes, "changes" if correction.changes else "stays"
            elif old is None and new is None:
                # The emulator has no value to judge by. Whether the mock should have one is a matter of defaults.
                continue
            if changes or mock_old != mock_new:
                got = f"{_show(mock_old)} -> {_show(mock_new)}" if mock_old != mock_new else f"stays {_show(mock_old)}"
                agrees = changes == (mock_old != mock_new)
                yield Finding(Topic.CHANGES, f"{attribute}, {action}", f"{address}, {name}", agrees, expected, got)

    def _values(self, name: str, address: str, real: Step, mock: Step) -> Iterator[Finding]:
        planned, references = leaves(real.planned[address]), mock.references.get(address, [])
        values, mock_values = leaves(real.state[address]), leaves(mock.state.get(address))
        unknown = [path for path, value in planned.items() if UNKNOWN_TEXT in _each(value) and path not in references]
        fixed = self._fixed | words(json.dumps(planned))
        named = {path: values[path] for path in references if isinstance(values.get(path), str)}
        if self._is_random_id(address, values, fixed):
            named.setdefault("id", values["id"])

        for path in _paths_under(unknown, values, mock_values):
            attribute, place = f"{_type(address)}.{path}", f"{address}, {name}"
            value, got = values.get(path), mock_values.get(path)
            if got is None and value is None:
                got = {at: part for at, part in mock_values.items() if at.startswith(f"{path}.") and part} or None
            others = {"arn": value} if path == "id" and value == values.get("arn") else named
            others = {other: text for other, text in others.items() if other != path}
            forms = [form_of(text, others, fixed) for text in _each(value) if isinstance(text, str)]

            if correction := self._corrections.get(("Default", attribute)):
                value, forms = correction.value, []
                if not _same(values.get(path), value):
                    self._needed.add(("Default", attribute))
            elif correction := self._corrections.get(("Form", attribute)):
                forms = [correction.form]
                if not _have_forms(value, forms, values):
                    self._needed.add(("Form", attribute))

            is_id = _ID_OR_ARN.search(path) or any(form.startswith("arn:") for form in forms)
            if forms and (is_id or correction):
                topic, agrees = Topic.FORMS if is_id else Topic.DEFAULTS, _have_forms(got, forms, mock_values)
                yield Finding(topic, attribute, place, agrees, " and ".join(forms), _show(got))
            elif correction or not forms or (all(map(is_fixed, forms)) and not _GENERATED.search(path)):
                topic = Topic.EMPTY if value is None else Topic.DEFAULTS
                yield Finding(topic, attribute, place, _same(value, got), _show(value), _show(got))

    def _is_random_id(self, address: str, values: Mapping[str, Any], fixed: set[str]) -> bool:
        """Such an id is named in the forms that hold it, so that they check it is the same one."""
        text = values.get("id")
        if not isinstance(text, str) or text.startswith("arn:"):
            return False
        return ("Form", f"{_type(address)}.id") in self._corrections or not is_fixed(form_of(text, {}, fixed))


def leaves(attributes: Any) -> dict[str, Any]:
    """Each value by its path, without the empty ones. A path has no indexes, so it may have a sorted list of values."""
    found = defaultdict(list)

    def walk(value: Any, path: str) -> None:
        if isinstance(value, Mapping):
            for key, part in value.items():
                walk(part, f"{path}.{key}" if path else key)
        elif isinstance(value, list):
            for part in value:
                walk(part, path)
        elif value not in (None, ""):
            found[path].append(value)

    walk(attributes, "")
    return {path: values[0] if len(values) == 1 else sorted(values, key=str) for path, values in found.items()}


def _paths_under(unknown: Iterable[str], real: Mapping[str, Any], mock: Mapping[str, Any]) -> Iterator[str]:
    """A block that the emulator leaves empty counts once."""
    for top in unknown:
        if any(path.startswith(f"{top}.") for path in real):
            yield from sorted(path for path in real.keys() | mock.keys() if path.startswith(f"{top}."))
        else:
            yield top


def _unsettled_attributes(step: Step, address: str) -> list[str]:
    change = step.unsettled.get(address, {})
    before, after = change.get("before") or {}, change.get("after") or {}
    return sorted(name for name in before | after if before.get(name) != after.get(name))


def _second_plan(step: Step, address: str) -> str:
    if step.errors or address not in step.state:
        return "no plan"
    if address not in step.unsettled:
        return "no-op"
    return f"{step.unsettled[address]['action']} of {', '.join(_unsettled_attributes(step, address))}"


def _have_forms(value: Any, forms: list[str], attributes: Mapping[str, Any]) -> bool:
    """Each value has one of the forms, and each form has a value."""
    table = [[has_form(text, form, attributes) for form in forms] for text in _each(value)]
    return all(map(any, table)) and all(map(any, zip(*table, strict=True)))


def _same(expected: Any, got: Any) -> bool:
    if isinstance(expected, str) and isinstance(got, str) and expected.startswith("{"):
        try:
            return json.loads(expected) == json.loads(got)
        except ValueError:
            pass
    return expected == got


def _each(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _type(address: str) -> str:
    return address.partition(".")[0]


def _show(value: Any) -> str:
    return "empty" if value is None else json.dumps(value)
