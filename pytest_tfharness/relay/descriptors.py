"""Running out of file descriptors, which a command with many provider configurations can do."""

import errno
import resource


class OutOfDescriptors(OSError):
    """Its text is for the user. The call that meets it fails with that text as its diagnostic."""

    def __init__(self) -> None:
        limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        super().__init__(
            f"The provider relay has run out of open files: the limit is {limit}, and each provider configuration"
            " needs about seven. Raise it with `ulimit -n`."
        )


def is_shortage(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE)
