"""How a check fails."""


class CheckFailed(Exception):
    """Its text is the whole report, with no traceback."""
