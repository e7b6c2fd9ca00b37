"""Learning the secrets among the arguments of a workspace that could not be made. pytest shows those arguments."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_tfharness.config import files
from pytest_tfharness.config.configuration import declarations
from pytest_tfharness.config.module import Module
from pytest_tfharness.config.sensitive import learn_given
from pytest_tfharness.debug import swallowed
from pytest_tfharness.model import secrets
from pytest_tfharness.model.errors import UsageError, nearest


@dataclass
class SecretsOnError:
    """Surrounds the making of a workspace. The arguments are as the test gave them, so any of them may be junk."""

    folders: Sequence[Path]
    source: object
    hcl: object
    added: object
    # Those that map names to values: the variables, the environment and the backend's settings.
    given: list[object]

    def __enter__(self) -> SecretsOnError:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            return
        learn_given(*self.given)
        hidden = {
            name
            for module in self._readable_files()
            for name, found in declarations(module, "variable").items()
            if found.sensitive or found.ephemeral
        }
        for values in self.given:
            for name, value in values.items() if isinstance(values, Mapping) else ():
                # The error may be that its name is misspelt.
                if nearest(str(name).removeprefix("TF_VAR_"), hidden, cutoff=0.8):
                    secrets.ALL.learn(value)

    def _readable_files(self) -> Iterator[Module]:
        """Each by itself, since the error may be that another does not parse."""
        source = self.source
        stacks = [folder / source for folder in self.folders] if isinstance(source, str | os.PathLike) else []
        contents: dict[object, object] = {s / name: s / name for s in stacks for name in files.names_in(s)}
        contents |= {"main.tf": self.hcl, **(self.added if isinstance(self.added, Mapping) else {})}
        for name, content in contents.items():
            if not files.is_configuration(os.path.basename(str(name))):
                continue
            with swallowed(UsageError, OSError, UnicodeError):
                data = content.read_bytes() if isinstance(content, Path) else content
                data = data.encode() if isinstance(data, str) else data
                if isinstance(data, bytes):
                    blocks = files.parse(data, Path(str(name))).body.children("variable")
                    yield Module(tuple(block for block in blocks if block.labels), ())
