"""How a check fails."""


class CheckFailed(Exception):
    """Its text is the whole report, with no traceback."""


def in_full(error: BaseException) -> str:
    return "\n".join([str(error), *getattr(error, "__notes__", ())])
