"""The values that a workspace's mocks have made up, so that a plan or an error can be traced to them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pytest_tfharness.features.mocks import mock_values
from pytest_tfharness.features.mocks.invention import Invention
from pytest_tfharness.features.mocks.stack_code import references_in
from pytest_tfharness.model.addresses import without_keys
from pytest_tfharness.model.diagnostics import Diagnostic
from pytest_tfharness.model.values import Steps
from pytest_tfharness.relay import typed_values

# A shorter text could turn up anywhere by chance.
_SHORTEST, _LONGEST_SHOWN, _MOST_NAMED = 8, 80, 5


class Source(NamedTuple):
    """`name` is such as "aws_vpc" or "data.aws_ami"."""

    provider: str
    name: str
    attribute: str

    def __str__(self) -> str:
        return f"{self.attribute} of {self.name}"

    @property
    def rule(self) -> str:
        return rule_for(self.provider, self.name, [(self.attribute,)])


def rule_for(provider: str, name: str, places: Iterable[Steps]) -> str:
    """The line that gives the values at those places."""
    return f'ws.provider("{provider.rpartition("/")[2]}").returns("{name}", {_outline(list(places))})'


def _outline(places: list[Steps]) -> str:
    if not all(places):
        return "..."
    inner = {
        first: _outline([at[1:] for at in places if at[0] == first]) for first in dict.fromkeys(at[0] for at in places)
    }
    if all(isinstance(first, int) for first in inner):
        return f"[{', '.join(inner.get(index, '{}') for index in range(max(map(int, inner)) + 1))}]"
    return "{" + ", ".join(f"{json.dumps(first)}: {part}" for first, part in inner.items()) + "}"


@dataclass
class MadeUp:
    """The relay's loop writes it, and a command's thread reads it once the engine has ended."""

    # The value that was last made up for each, as JSON would have it.
    _values: dict[Source, Any] = field(default_factory=dict)
    # The texts that were drawn from a seed, and so can have no other source: all, and those of data sources.
    _drawn: dict[str, Source] = field(default_factory=dict)
    _looked_up: dict[str, Source] = field(default_factory=dict)
    # Those that are no more than likely: whether each is a list, as a data source's `ids` are.
    _guesses: dict[Source, bool] = field(default_factory=dict)

    def note(self, provider: str, invention: Invention, value: dict[str, Any]) -> None:
        for attribute, planned in invention.known.items():
            if typed_values.is_unknown(planned) or (isinstance(planned, list) and mock_values.count_unknowns(planned)):
                self._values[Source(provider, invention.name, attribute)] = value[attribute]
        for attribute in _guessed(invention, value):
            self._guesses[Source(provider, invention.name, attribute)] = isinstance(value[attribute], list)
        for at in invention.drawn:
            if isinstance(text := mock_values.at(value, at), str) and len(text) >= _SHORTEST:
                source = self._drawn.setdefault(text, Source(provider, invention.name, str(at[0])))
                if "." in invention.name:
                    self._looked_up[text] = source

    def looked_up_in(self, value: Any) -> dict[str, Source]:
        """The texts in a value that were made up for data sources."""
        held = "\0".join(_texts(value)) if self._looked_up else ""
        return {text: source for text, source in self._looked_up.items() if text in held}

    def guesses_among(self, references: set[tuple[str, str]], *, lists: bool) -> list[Source]:
        return [source for source, is_list in self._guesses.items() if source[1:] in references and is_list == lists]

    def held_by(self, value: Any) -> dict[Source, Any]:
        """The made-up values in that part of a configuration."""
        texts = set(_texts(value)) - {""}
        drawn = {source: text for text, source in self._drawn.items() if any(text in held for held in texts)}
        looked_up = {source: made for source, made in self._values.items() if "." in source.name}
        return drawn | {source: made for source, made in looked_up.items() if isinstance(made, str) and made in texts}

    def advice(self, errors: Iterable[tuple[Diagnostic, str]], refused: dict[Source, Any]) -> str:
        """Each error comes with the code that its expression rests on. Empty if no made-up value is involved."""
        involved = dict(refused)
        for error, code in errors:
            said = "\n".join([error.summary, error.detail, *error.values])
            involved |= {source: text for text, source in dict(self._drawn).items() if text in said}
            # In a condition, `self` is the block that the error is about.
            own = re.sub(r"^(module\.[\w-]+\.)+", "", without_keys(error.address or ""))
            named = references_in(re.sub(r"\bself(?=\.)", own, code))
            involved = {source: made for source, made in dict(self._values).items() if source[1:] in named} | involved
        first = list(involved.items())[:_MOST_NAMED]
        lines = [f"\n  {source}{_shown(made)}. To choose it:\n    {source.rule}" for source, made in first]
        return "The cause may be a value that the mock made up:" + "".join(lines) if lines else ""


def _guessed(invention: Invention, value: dict[str, Any]) -> list[str]:
    """The attributes whose values a literal could equal by chance. The account and the region are no guesses."""
    if invention.is_resource:
        names = [str(at[0]) for at in invention.guessed if len(at) == 1]
    else:
        names = [name for name, planned in invention.known.items() if typed_values.is_unknown(planned)]
    certain = [*invention.settings.values(), invention.cloud.facts.get("account")]
    return [name for name in names if (name,) not in invention.drawn and value[name] not in certain]


def _texts(value: Any) -> Iterator[str]:
    return (leaf for leaf in typed_values.leaves(value) if isinstance(leaf, str))


def _shown(value: Any) -> str:
    text = json.dumps(value, default=repr)
    return f" is {text}" if len(text) <= _LONGEST_SHOWN else ""
