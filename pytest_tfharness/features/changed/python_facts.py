"""What is known of Python's and pytest's own names. A test that uses a library which is not listed here always runs."""

from __future__ import annotations

import builtins
import io
import os
import pathlib
import subprocess
import textwrap

# Nothing in these opens a file of the project, but for the methods and functions that are named further down.
HARMLESS_PACKAGES = {
    *("pytest", "pluggy", "pytest_tfharness", "abc", "base64", "binascii", "builtins"),
    *("collections", "concurrent", "contextlib", "copy", "csv", "dataclasses", "datetime", "decimal", "difflib"),
    *("enum", "fnmatch", "functools", "hashlib", "hmac", "ipaddress", "itertools", "json", "logging", "math"),
    *("packaging", "pathlib", "platform", "pprint", "random", "re", "secrets", "socket", "statistics", "string"),
    *("sys", "textwrap", "threading", "time", "tomllib", "types", "typing", "urllib", "uuid", "warnings", "yaml"),
    *("boto3", "botocore", "http", "httpx", "moto", "requests"),
}
HARMLESS_FIXTURES = {
    *("tf", "tf_defaults", "request", "pytestconfig", "monkeypatch", "tmp_path", "tmp_path_factory", "recwarn"),
    *("capsys", "capsysbinary", "capfd", "capfdbinary", "caplog", "record_property", "worker_id", "testrun_uid"),
    *("record_testsuite_property", "subtests"),
}
HARMLESS_OBJECTS = (os.environ, os.getenv, os.getpid, os.urandom, io.StringIO, io.BytesIO)
# These give their result from their arguments alone, so they can be called to learn it.
PURE_FUNCTIONS = (
    *(str, list, tuple, dict, sorted, len, pathlib.Path, pathlib.PurePath, pathlib.PurePosixPath, textwrap.dedent),
    *(os.fspath, os.getcwd, os.path.join, os.path.dirname, os.path.basename, os.path.abspath, os.path.normpath),
    *(os.path.splitext, os.path.relpath, os.path.realpath),
)
PURE_PATH_METHODS = {
    *("joinpath", "with_name", "with_suffix", "with_stem", "relative_to", "as_posix", "absolute", "resolve"),
    *("glob", "rglob", "iterdir", "read_text", "read_bytes"),
}
PATH_PARTS = {"parent", "parents", "name", "stem", "suffix", "parts"}
READING_METHODS = {"items", "keys", "values", "get", "copy", "index", "count"}

# What is done to the path that a method is called on, or that a function is given first.
PATH_METHODS = {
    **dict.fromkeys(("read_text", "read_bytes", "open", "stat", "lstat"), "read"),
    **dict.fromkeys(("exists", "is_file", "is_dir", "is_symlink", "iterdir", "glob", "rglob", "walk"), "list"),
    **dict.fromkeys(("resolve", "readlink"), "follow"),
    **dict.fromkeys(("write_text", "write_bytes", "mkdir", "touch", "unlink", "rmdir", "rename", "chmod"), "write"),
}
PATH_FUNCTIONS = (
    (builtins.open, "read"),
    *((each, "list") for each in (os.listdir, os.path.exists, os.path.isdir, os.path.isfile)),
    (os.path.realpath, "follow"),
)
PROGRAM_FUNCTIONS = (subprocess.run, subprocess.check_call, subprocess.check_output)
# Their arguments that change neither which program runs nor where it looks.
PROGRAM_OPTIONS = {"input", "stdout", "stderr", "capture_output", "text", "encoding", "check", "timeout"}
# For `ws.run`. These read the stack, and no other file than one that an argument names.
ENGINE_COMMANDS = {
    *("apply", "destroy", "force-unlock", "graph", "import", "init", "output", "plan", "providers", "refresh", "show"),
    *("state", "taint", "test", "untaint", "validate", "version", "workspace"),
}
STACK_METHODS = {"workspace", "shared", "terragrunt", "use_source"}
# After these, the workspace is not as its fixture left it.
CHANGING_METHODS = {
    *("apply", "destroy", "start_apply", "start_destroy", "run", "use_source", "drift", "vanish", "apply_all"),
    *("provider", "twin", "vars"),
}
UNFOLLOWED_FUNCTIONS = (getattr, setattr, eval, exec, compile, globals, locals, vars, super, __import__)
# With these, `request` hands out the test's own code.
REQUEST_ATTRIBUTES = {"module", "cls", "instance", "function", "obj"}
UNFOLLOWED_ATTRIBUTES = {
    *("chdir", "syspath_prepend", "setattr", "setitem", "importorskip", "symlink_to", "hardlink_to", "copy_into"),
    *("upload_file", "start_provider", "rootdir", "fspath", "funcargs", "__dict__", "__globals__", "__getattribute__"),
}


def among(value: object, known: tuple[object, ...]) -> bool:
    """By identity, since a test's values can compare in any way."""
    return any(value is each for each in known)
