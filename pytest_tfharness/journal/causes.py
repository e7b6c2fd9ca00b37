"""Why an object may exist although no state holds it. The journal stores the facts, and words are made of them last."""

from __future__ import annotations

import enum
from dataclasses import dataclass


class LossReason(enum.StrEnum):
    CREATED_NOT_SAVED = enum.auto()
    CREATED_TWICE = enum.auto()
    COMMAND_ENDED = enum.auto()
    PROVIDER_DIED = enum.auto()
    NO_RECEIPTS = enum.auto()
    NEVER_REPORTED = enum.auto()
    DAMAGED_RECEIPTS = enum.auto()
    NOT_DELETED = enum.auto()
    VANISHED = enum.auto()
    FORGOTTEN = enum.auto()
    PROVISIONER_SKIPPED = enum.auto()
    PROVISIONER_FAILED = enum.auto()
    HALF_MADE = enum.auto()
    # An entry of an earlier format stored only a sentence, which is now the detail.
    IN_WORDS = enum.auto()


_WORDS = {
    LossReason.CREATED_NOT_SAVED: "it was created{with_id}, and the state did not record it",
    LossReason.CREATED_TWICE: "two commands created it at once, and the state has only one object",
    LossReason.COMMAND_ENDED: "its creation started, and the command ended before the provider reported on it",
    LossReason.PROVIDER_DIED: "its creation started, and the provider died before it reported on it",
    LossReason.NO_RECEIPTS: "it ended without removing all that it created, and no receipt says what is left",
    LossReason.NEVER_REPORTED: "the creation of one started, and the provider never reported on it",
    LossReason.DAMAGED_RECEIPTS: "they are damaged, so more may be left ({detail})",
    LossReason.NOT_DELETED: "{subject} is in no state, and was not deleted: {detail}",
    LossReason.VANISHED: "{subject} vanished from the state",
    LossReason.FORGOTTEN: "{subject} has `destroy = false`, so the engine only forgot it",
    LossReason.PROVISIONER_SKIPPED: (
        "{subject} is gone, but the engine skipped its destroy-time provisioner, which may have left something"
    ),
    LossReason.PROVISIONER_FAILED: (
        "{subject} is gone, but its destroy-time provisioner failed, which may have left something"
    ),
    LossReason.HALF_MADE: "it was only half made, and its destroy-time provisioner failed: {detail}",
    LossReason.IN_WORDS: "{detail}",
}


@dataclass(frozen=True)
class LossCause:
    reason: LossReason
    # The object, by its id or by its type and id.
    subject: str = ""
    # What a provider or a provisioner said.
    detail: str = ""
    # True if another command wrote the state after the one that created the object.
    overwritten: bool = False
    # True if the object has a destroy-time provisioner, which teardown had no way to run.
    provisioner_not_run: bool = False

    @property
    def create_ended(self) -> bool:
        """Whether the provider got as far as reporting on the create."""
        return self.reason not in (LossReason.COMMAND_ENDED, LossReason.PROVIDER_DIED)

    def __str__(self) -> str:
        with_id = f" with id {self.subject}" if self.subject else ""
        text = _WORDS[self.reason].format(subject=self.subject, with_id=with_id, detail=self.detail)
        if self.overwritten:
            text += ", since another command overwrote that state"
        if self.provisioner_not_run:
            text += ", so its destroy-time provisioner could not be run"
        return text
