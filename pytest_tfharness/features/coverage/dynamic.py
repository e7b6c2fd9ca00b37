"""Which `dynamic` blocks generated a block.

A plan or a state cannot say, because a provider may add nested blocks of its own. The configuration that the engine
sends to the provider can, but a call has no address. So each call is tied to an instance by the object in its reply.
"""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from pytest_tfharness.config.outline import Item, for_the_provider, generated_type
from pytest_tfharness.config.syntax import Block
from pytest_tfharness.features.coverage.observations import Sample, Values
from pytest_tfharness.features.coverage.verdicts import Finding, Verdict
from pytest_tfharness.relay.typed_values import is_dynamic, is_unknown

# A verdict for each dynamic block, by its id. One that is absent was missed.
_Verdicts = dict[int, Verdict]


class SentBlocks:
    """`samples` are one command's.

    With `invented`, a type that no provider was asked about was mocked by the engine's `test`. That adds no nested
    blocks, except under the names in `invented`, which the test file gives values for.
    """

    def __init__(self, samples: Iterable[Sample], invented: Collection[str] | None = None) -> None:
        self._invented = invented
        self._samples: defaultdict[str, list[Sample]] = defaultdict(list)
        self._by_result: dict[str, Mapping[object, list[Sample]]] = {}
        for sample in samples:
            self._samples[sample.type].append(sample)

    def findings(self, item: Item, instances: Sequence[Values | None]) -> Iterator[Finding]:
        parts = [part for part in item.of_kind("dynamic") if not part.never_shown]
        if not parts:
            return
        for values in instances:
            readings = list(self._readings(item.block, values))
            for part in parts:
                # Calls with the same reply can have had different configurations.
                verdicts = {reading.get(id(part.block), Verdict.MISSED) for reading in readings}
                yield item, part, verdicts.pop() if len(verdicts) == 1 else Verdict.UNSHOWN

    def _readings(self, block: Block, values: Values | None) -> Iterator[_Verdicts]:
        kind, nested = f"data.{block.labels[0]}" if block.type == "data" else block.labels[0], for_the_provider(block)
        if values is None:
            return
        if kind not in self._samples:
            if self._invented is not None:
                yield _Reading(self._invented, only_configured=False).judge(nested, values)
            return
        samples = self._with_result(kind).get(_comparable(values), [])
        ignored = {word for rules in block.children("lifecycle") for word in _words(rules.reference("ignore_changes"))}
        # For an object that exists, the engine puts its old values in place of those whose changes are ignored.
        untouched = [sample for sample in samples if not sample.replanned or not ignored]
        for sample in untouched or (samples if "all" not in ignored else ()):
            reading = _Reading(() if untouched else ignored, only_configured=True)
            yield reading.judge(nested, msgspec.msgpack.decode(sample.config))

    def _with_result(self, kind: str) -> Mapping[object, list[Sample]]:
        if kind not in self._by_result:
            found = self._by_result[kind] = defaultdict(list)
            for sample in self._samples[kind]:
                found[_comparable(msgspec.msgpack.decode(sample.result))].append(sample)
        return self._by_result[kind]


@dataclass(frozen=True)
class _Reading:
    """What is under an `unreliable` name may not be from the configuration."""

    unreliable: Collection[str]
    # Whether every value is from the configuration, so that none was computed.
    only_configured: bool

    def judge(self, blocks: Sequence[Block], values: Values) -> _Verdicts:
        verdicts: _Verdicts = {}
        for name in dict.fromkeys(map(generated_type, blocks)):
            siblings = [block for block in blocks if generated_type(block) == name]
            dynamic = [inner for block in siblings for inner in block.walk() if inner.type == "dynamic"]
            if not dynamic:
                continue
            if name in self.unreliable or (elements := _elements(siblings, values, name)) is None:
                verdicts.update(dict.fromkeys(map(id, dynamic), Verdict.UNSHOWN))
            else:
                verdicts.update(self._judge_siblings(siblings, elements))
        return verdicts

    def _judge_siblings(self, siblings: Sequence[Block], elements: Sequence[Values]) -> _Verdicts:
        """`siblings` are blocks of one type, static or dynamic, and `elements` is all that they came to."""
        static = [block for block in siblings if block.type != "dynamic"]
        active = siblings if len(elements) > len(static) else static
        sources = [[block for block in active if self._fits(block, found)] or active for found in elements]
        verdicts: _Verdicts = {}
        for block in active:
            possible = [(found, among) for found, among in zip(elements, sources, strict=True) if _has(among, block)]
            if block.type == "dynamic" and possible:
                # Each static block accounts for one element only.
                unrivalled = [among for _, among in possible if sum(each.type == "dynamic" for each in among) == 1]
                rivals = {id(each) for among in unrivalled for each in among} - {id(block)}
                certain = any(len(among) == 1 for among in unrivalled) or len(unrivalled) > len(rivals)
                verdicts[id(block)] = Verdict.COVERED if certain else Verdict.UNSHOWN
            for found, among in possible:
                best = Verdict.COVERED if len(among) == 1 else Verdict.UNSHOWN
                for key, verdict in self.judge(_body(block).blocks, found).items():
                    verdicts[key] = max(verdicts.get(key, Verdict.MISSED), min(verdict, best))
        return verdicts

    def _fits(self, block: Block, element: Values) -> bool:
        """False only if the block certainly did not make this element."""
        body = _body(block)
        named = {*body.attributes, *map(generated_type, body.blocks)}
        for name, value in element.items():
            if name in self.unreliable or is_unknown(value) or is_dynamic(value):
                continue
            if name not in named and self.only_configured and _comparable(value) is not None:
                return False
            literal = body.attributes.get(name)
            is_literal = literal and "<<" not in literal.text and _is_plain(literal.value)
            if is_literal and _comparable(body.value(name)) != _comparable(value):
                return False
        return True


def _has(blocks: Iterable[Block], block: Block) -> bool:
    return any(each is block for each in blocks)


def _body(block: Block) -> Block:
    return next(iter(block.children("content")), block) if block.type == "dynamic" else block


def _elements(siblings: Sequence[Block], values: Values, name: str) -> list[Values] | None:
    """The nested blocks of that name. None if they are not known yet, or have labels, which makes a map of them."""
    if any("labels" in block.attributes if block.type == "dynamic" else block.labels for block in siblings):
        return None
    if name not in values:
        return None
    value = values[name]
    elements = [] if value is None else value if isinstance(value, list) else [value]
    return elements if all(isinstance(element, dict) for element in elements) else None


def _is_plain(literal: object) -> bool:
    """Whether `_comparable` gives the same for it, whatever type the schema converts it to."""
    if isinstance(literal, list):
        return all(map(_is_plain, literal))
    return isinstance(literal, str | int | float)


def _comparable(value: Any) -> object:
    """A form that is the same for a value on the wire, in a plan and in a state. None if null, unknown or empty.

    Those three differ in how they order sets, write numbers, and stand for what is missing.
    """
    if is_dynamic(value):
        return _comparable(value[1])
    if isinstance(value, Mapping):
        members = frozenset((name, part) for name, item in value.items() if (part := _comparable(item)) is not None)
        return members or None
    if isinstance(value, list):
        return frozenset(part for item in value if (part := _comparable(item)) is not None) or None
    if value is None or is_unknown(value):
        return None
    if isinstance(value, bool):
        return str(value).lower()
    text = str(value)
    if text[:1] in "-0123456789" and re.fullmatch(r"-?\d+(\.\d+)?([eE][-+]?\d+)?", text):
        return float(text)
    return unicodedata.normalize("NFC", text)


def _words(text: str) -> list[str]:
    return re.findall(r"[\w-]+", text)
