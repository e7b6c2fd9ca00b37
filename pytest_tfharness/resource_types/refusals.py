"""What a test is told when a create is refused: a summary, and then the detail."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

_OR_ASK = "To let the test overwrite and destroy it, pass destroy_imported=True to tf.workspace."
_RENAME = f"Give it a name of its own, such as one from tf.unique(). {_OR_ASK}"


@dataclass(frozen=True)
class Refusal:
    summary: str
    detail: str
    reason: Literal["exists", "unknown", "other"] = "other"


def exists(kind: str, id: str) -> Refusal:
    return Refusal(
        f'Not created: {kind} "{id}" already exists, and this run did not create it',
        f"The provider would overwrite or adopt it, and teardown would then destroy it. {_RENAME}",
        "exists",
    )


def file_exists(kind: str, path: Path) -> Refusal:
    return Refusal(
        f"Not written: {kind} would overwrite {path}, which this run did not create",
        f"Write below path.module, or to a file that does not exist yet, such as one named by tf.unique(). {_OR_ASK}",
    )


def always_exists(kind: str, parents: Mapping[str, str]) -> Refusal:
    """`parents` maps each attribute that could have named a parent of ours to its value."""
    named = " and ".join(f'{name} = "{value}"' for name, value in parents.items() if value)
    cure = f"Give its {' or '.join(parents)} an object that the test creates" if parents else f'Pass mock="{kind}"'
    return Refusal(
        f"Not created: {kind}{f' with {named}' if named else ''} would change what this run did not create",
        "That type takes over whatever is there already, and its delete does not restore it. The provider cannot show"
        f" that nothing is there. {cure}. {_OR_ASK}",
    )


def cannot_tell(kind: str, id: str, why: str, cure: str = "Let the provider read it") -> Refusal:
    what = f'{kind} "{id}"' if id else f"this {kind}"
    return Refusal(
        f"Not created: cannot tell whether {what} already exists",
        f"{why}\n\nThe provider would overwrite or adopt an existing object, and teardown would then destroy it."
        f" {cure}, or pass destroy_imported=True to tf.workspace to create it without a look.",
    )


def not_known_yet(kind: str, why_native: str = "") -> Refusal:
    cause = f"Its name, or a setting of its provider, will be known only after apply. {_natively(why_native)}"
    return replace(cannot_tell(kind, "", cause, "Use the relay, give that value in a variable"), reason="unknown")


def cannot_look(kind: str, why_native: str) -> Refusal:
    return cannot_tell(kind, "", f"No plan could be used to look for it. {_natively(why_native)}", "Use the relay")


def _natively(why: str) -> str:
    return f"The relay would look just before the create, but the provider runs natively: {why}."
