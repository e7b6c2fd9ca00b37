"""What the end of a run tells the user, apart from the verdicts."""

from typing import NamedTuple

APPROXIMATED = "What was approximated"
LEFT_BEHIND = "What may be left behind"
OTHER = "Notes"


class Note(NamedTuple):
    """`text` is plain, and may quote the user. `topic` is a heading of our own: one of the above, or a feature's."""

    text: str
    topic: str = OTHER


STILL_CLEANING = Note("cleanup goes on in the background. `tfharness list` shows what is left.", LEFT_BEHIND)
