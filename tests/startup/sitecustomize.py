"""Runs at the start of each Python process that the suite starts: see `speed_up_children` in tests/conftest.py."""

import atexit
import contextlib
import gc
import io
import marshal
import os
import sys

# It mostly imports. Searching what it imported for garbage, then and at its exit, is a tenth of its work.
gc.set_threshold(100_000)
atexit.register(gc.freeze)


def remember_dataclass_methods():
    """`dataclasses` compiles several methods for each class, which is a sixth of what a supervisor does to start.

    Their code is kept by its text, in a file that each process only appends to.
    """
    import dataclasses

    path = os.path.join(os.path.dirname(__file__), "__pycache__", f"dataclasses.{sys.implementation.cache_tag}")
    known = {}
    with contextlib.suppress(OSError, EOFError, ValueError, TypeError), open(path, "rb") as file:
        records = io.BytesIO(file.read())
        while True:
            known.update([marshal.load(records)])

    def run(text, *namespaces):
        if text not in known:
            known[text] = marshal.dumps(compile(text, "<string>", "exec"))
            with contextlib.suppress(OSError), open(path, "ab", buffering=0) as file:
                file.write(marshal.dumps((text, known[text])))
        exec(marshal.loads(known[text]), *namespaces)

    dataclasses.exec = run


# pytest, the supervisor and `tfharness` have the first in their command line, and an xdist worker has the second.
if any(mark in " ".join(sys.orig_argv) for mark in ("pytest", "exec(eval(")):
    remember_dataclass_methods()
