"""The values that a workspace's mocks have made up, so that a plan or an error can be traced to them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pytest_tfharness.features.mocks import mock_values
from pytest_tfharness.features.mocks.invention import Invention
from pytest_tfharness.model.addresses import without_keys
from pytest_tfharness.model.diagnostics import Diagnostic
from pytest_tfharness.relay import typed_values

# A shorter text could turn up anywhere by chance.
_SHORTEST, _LONGEST_SHOWN, _MOST_NAMED = 8, 80, 5
_REFERENCE = re.compile(r"(?=((?<![\w.])(?:data\.|ephemeral\.)?\w+)\.[\w-]+(?:\[[^\]]*\]\)?|\.\*)?\.(\w+))")


class Source(NamedTuple):
    """`name` is such as "aws_vpc" or "data.aws_ami"."""

    provider: str
    name: str
    attribute: str


def rule_for(provider: str, name: str, attributes: Iterable[str]) -> str:
    """The line that gives those attributes."""
    values = ", ".join(f"{json.dumps(attribute)}: ..." for attribute in dict.fromkeys(attributes))
    return f'ws.provider("{provider.rpartition("/")[2]}").returns("{name}", {{{values}}})'


@dataclass
class MadeUp:
    """The relay's loop writes it, and a command's thread reads it once the engine has ended."""

    # The value that was last made up for each, as JSON would have it.
    _values: dict[Source, Any] = field(default_factory=dict)
    # The texts that were drawn from a seed, and so can have no other source: all, and those of data sources.
    _drawn: dict[str, Source] = field(default_factory=dict)
    _looked_up: dict[str, Source] = field(default_factory=dict)
    # What may have caused an error of the provider's during this command.
    _refused: dict[Source, Any] = field(default_factory=dict)

    def note(self, provider: str, invention: Invention, value: dict[str, Any]) -> None:
        for attribute, planned in invention.known.items():
            if typed_values.is_unknown(planned) or (isinstance(planned, list) and mock_values.count_unknowns(planned)):
                self._values[Source(provider, invention.name, attribute)] = value[attribute]
        for at in invention.drawn:
            if isinstance(text := mock_values.at(value, at), str) and len(text) >= _SHORTEST:
                source = self._drawn.setdefault(text, Source(provider, invention.name, str(at[0])))
                if "." in invention.name:
                    self._looked_up[text] = source

    def looked_up_in(self, value: Any) -> dict[str, Source]:
        """The texts in a value that were made up for data sources."""
        held = "\0".join(_texts(value)) if self._looked_up else ""
        return {text: source for text, source in self._looked_up.items() if text in held}

    def note_refused(self, value: Any) -> None:
        """The provider has found fault with that part of a configuration."""
        texts = set(_texts(value)) - {""}
        self._refused |= {source: text for text, source in self._drawn.items() if any(text in held for held in texts)}
        looked_up = {source: made for source, made in self._values.items() if "." in source.name}
        self._refused |= {source: made for source, made in looked_up.items() if isinstance(made, str) and made in texts}

    def begin_command(self) -> None:
        self._refused = {}

    def advice(self, errors: Iterable[tuple[Diagnostic, str]]) -> str:
        """Each error comes with the code that its expression rests on. Empty if no made-up value is involved."""
        involved = dict(self._refused)
        for error, code in errors:
            said = "\n".join([error.summary, error.detail, *error.values])
            involved |= {source: text for text, source in dict(self._drawn).items() if text in said}
            # In a condition, `self` is the block that the error is about.
            own = re.sub(r"^(module\.[\w-]+\.)+", "", without_keys(error.address or ""))
            named = set(_REFERENCE.findall(re.sub(r"\bself(?=\.)", lambda _, own=own: own, code)))  # type: ignore[misc]
            involved = {source: made for source, made in dict(self._values).items() if source[1:] in named} | involved
        lines = [
            f"\n  {source.attribute} of {source.name}{_shown(made)}."
            f" To choose it:\n    {rule_for(source.provider, source.name, [source.attribute])}"
            for source, made in list(involved.items())[:_MOST_NAMED]
        ]
        return "The cause may be a value that the mock made up:" + "".join(lines) if lines else ""


def _texts(value: Any) -> Iterator[str]:
    return (leaf for leaf in typed_values.leaves(value) if isinstance(leaf, str))


def _shown(value: Any) -> str:
    text = json.dumps(value, default=repr)
    return f" is {text}" if len(text) <= _LONGEST_SHOWN else ""
