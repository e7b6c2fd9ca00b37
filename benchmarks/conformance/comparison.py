"""Compare what a stack did on an emulator with what it did under the mock."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from itertools import pairwise
from typing import Any

from benchmarks.conformance.corrections import Changes, Choice, Correction, Default, Form
from benchmarks.conformance.forms import form_of, has_form, is_fixed, words
from benchmarks.conformance.recording import STEPS, UNKNOWN_TEXT, Recording, Step

_ID_OR_ARN = re.compile(r"(^|[._])(id|arn)s?$")
# Addresses, secrets and digests that `forms` may find no random word in.
_GENERATED = re.compile(
    r"(^|[._])(ips?|ip_address|ip_list|private_dns|private_dns_name|public_dns|mac_address|fingerprint|password"
    r"|password_v4|secret|token|etag|sha256|issuer|resource_version)$"
    r"|^(address|domain_name|endpoint|reader_endpoint)$"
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
        self._corrections: dict[Any, Any] = {}
        self._needed: set[Any] = set()
        for correction in corrections:
            kind = _kind(correction)
            for attribute in correction.attributes.split():
                if self._corrections.setdefault((kind, attribute), correction) is not correction:
                    raise ValueError(f"{attribute} has two corrections of the kind {kind}")

    def add(self, real: Recording, mock: Recording) -> None:
        for name in STEPS:
            self.findings += self._actions(name, real[name], mock[name])
            for address in real[name].state:
                self.types.add(_type(address))
                # The first plan holds nothing random.
                fixed = self._fixed | words(json.dumps(real[STEPS[0]].planned.get(address)))
                self.findings += self._values(name, address, real[name], mock[name], fixed)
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
        """Those that the emulator agrees with, or that nothing was compared with."""
        return sorted(f"{attribute} ({kind})" for kind, attribute in self._corrections.keys() - self._needed)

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
            elif self._cannot_judge_change(address, path):
                continue
            elif default := self._corrections.get(("Default", attribute)):
                changes, expected = False, f"stays {_show(default.value)}"
            elif old is None and new is None:
                # The emulator has no value to judge by. Whether the mock should have one is a matter of defaults.
                continue
            if changes or mock_old != mock_new:
                got = f"{_show(mock_old)} -> {_show(mock_new)}" if mock_old != mock_new else f"stays {_show(mock_old)}"
                agrees = changes == (mock_old != mock_new)
                yield Finding(Topic.CHANGES, f"{attribute}, {action}", f"{address}, {name}", agrees, expected, got)

    def _cannot_judge_change(self, address: str, path: str) -> bool:
        """The emulator loses the attribute, or the cloud may or may not pick the same value again."""
        is_lost = ("Settles", f"{_type(address)}.{path.partition('.')[0]}") in self._corrections
        return is_lost or isinstance(self._corrections.get(("Form", f"{_type(address)}.{path}")), Choice)

    def _values(self, name: str, address: str, real: Step, mock: Step, fixed: set[str]) -> Iterator[Finding]:
        planned, references = leaves(real.planned[address]), mock.references.get(address, [])
        values, mock_values = leaves(real.state[address]), leaves(mock.state.get(address))
        unknown = [path for path, value in planned.items() if UNKNOWN_TEXT in _each(value) and path not in references]
        # A form names the ids that it holds, so that it checks that they are the same ones.
        named = {
            path: text
            for path in (*references, "id")
            if isinstance(text := values.get(path), str) and not is_fixed(form_of(text, {}, fixed))
        }
        if values.get("id") == values.get("arn"):
            named.pop("id", None)

        corrected = {
            attribute.partition(".")[2]
            for kind, attribute in self._corrections
            if kind in ("Default", "Form") and _type(attribute) == _type(address)
        }
        for path in _paths_under(unknown, values.keys() | corrected, mock_values):
            attribute, place = f"{_type(address)}.{path}", f"{address}, {name}"
            value, got = values.get(path), mock_values.get(path)
            if got is None and value is None:
                got = {at: part for at, part in mock_values.items() if at.startswith(f"{path}.") and part} or None
            others = {"arn": value} if path == "id" and value == values.get("arn") else named
            others = {other: text for other, text in others.items() if other != path}
            texts = [text for text in _each(value) if isinstance(text, str)]
            is_id = bool(_ID_OR_ARN.search(path)) or any(text.startswith("arn:") for text in texts)
            forms = list(dict.fromkeys(form_of(text, others, fixed, is_id) for text in texts))

            keys = [(kind, name) for name in (f"{address}:{path}", attribute) for kind in ("Default", "Form")]
            key = next((key for key in keys if key in self._corrections), None)
            if isinstance(correction := self._corrections.get(key), Default):
                value, forms = correction.value, []
                if not _same(value, values.get(path)):
                    self._needed.add(key)
            elif correction:
                is_one_choice = isinstance(correction, Choice) and all(map(is_fixed, forms))
                forms = [correction.form]
                if is_one_choice or not _have_forms(value, forms, values):
                    self._needed.add(key)

            if forms and (is_id or correction):
                topic, agrees = Topic.FORMS if is_id else Topic.DEFAULTS, _have_forms(got, forms, mock_values)
                yield Finding(topic, attribute, place, agrees, " and ".join(forms), _show(got))
            elif correction or not forms or (all(map(is_fixed, forms)) and not _GENERATED.search(path)):
                topic, agrees = (Topic.EMPTY, not got) if value is None else (Topic.DEFAULTS, _same(value, got))
                yield Finding(topic, attribute, place, agrees, _show(value), _show(got))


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


def _kind(correction: Correction) -> str:
    if isinstance(correction, Changes):
        return correction.action
    return "Form" if isinstance(correction, Form) else type(correction).__name__


def _paths_under(unknown: Iterable[str], real: set[str], mock: Mapping[str, Any]) -> Iterator[str]:
    """A block that the emulator leaves empty counts once."""
    for top in unknown:
        if any(path.startswith(f"{top}.") for path in real):
            yield from sorted(path for path in real | mock.keys() if path.startswith(f"{top}."))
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
