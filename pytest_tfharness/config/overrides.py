"""Edits to a staged copy. Every line of the user's files keeps its number."""

from __future__ import annotations

import contextlib
import json
import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pytest_tfharness.config import files
from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.config.syntax import Block, Span, edited, quote
from pytest_tfharness.config.writing import is_inside, make_folder, write_file
from pytest_tfharness.model.errors import UsageError

# The settings that a backend takes as a nested block; every other mapping is an attribute.
_BLOCKS = {("remote", "workspaces"), ("cloud", "workspaces"), ("kubernetes", "exec"), ("oss", "assume_role")}
_READ = re.compile(rb'\b(?:template)?file\w*\(\s*"(?:\$\{path\.(module|root|cwd)\}/)?([^"$\\\0]+)"')
_LARGEST_READ = 1 << 20
_SUBSTITUTES = f"zz_substitutes_{files.OUR_OVERRIDE}"


def set_backend(root: Path, kind: str, settings: Mapping[str, object]) -> None:
    """Replace the stack's `backend` or `cloud` block."""
    # Not JSON: there OpenTofu reads a backend's strings as templates, and Terraform does not.
    header = "cloud" if kind == "cloud" else f"backend {quote(kind)}"
    text = "\n".join(["terraform {", f"  {header} {{", *_settings(kind, settings, "    "), "  }", "}", ""])
    try:
        data = text.encode("utf-8", "surrogateescape")  # A path, under an ASCII locale.
    except UnicodeError:
        raise UsageError(f'a setting of the "{kind}" backend is not valid Unicode.') from None
    names = [name for name in files.names_in(root) if files.is_configuration(name) and files.is_override(name)]
    earlier = set(filter(_sets_backend, names))
    name = f"zz_{files.OUR_OVERRIDE}"
    last = max(set(names) - earlier - {_SUBSTITUTES, files.ONE_COMMANDS_OVERRIDE}, key=os.fsencode, default="")
    if os.fsencode(last) > os.fsencode(name):
        name = f"{last}_{files.OUR_OVERRIDE}"
    write_file(root / name, data, root, 0o600)
    for stale in earlier - {name}:
        (root / stale).unlink()


def clear_backend(root: Path) -> None:
    """Undo `set_backend`."""
    for name in filter(_sets_backend, files.names_in(root)):
        (root / name).unlink()


def _sets_backend(name: str) -> bool:
    return name.endswith(files.OUR_OVERRIDE) and name not in (_SUBSTITUTES, files.ONE_COMMANDS_OVERRIDE)


def set_substitutes(folder: Path, blocks: Sequence[str], workspace: Path) -> None:
    """Give the module in `folder` these override blocks, in place of any that it was given before."""
    path, data = folder / _SUBSTITUTES, "\n".join(blocks).encode("utf-8", "surrogateescape")
    if (path.read_bytes() if os.path.exists(path) else b"") == data:
        return
    if data:
        # With TF_DATA_DIR, a downloaded module can lie outside the workspace.
        write_file(path, data, workspace if is_inside(folder, workspace) else folder, 0o600)
    else:
        path.unlink(missing_ok=True)


@contextlib.contextmanager
def overridden(root: Path, overrides: Sequence[Mapping[str, str]], workspace: Path) -> Iterator[None]:
    """Give modules these override blocks for the time of one command. Each key is a folder, from `root`."""
    texts: dict[Path, str] = {}
    for folder, text in (pair for blocks in overrides for pair in blocks.items()):
        path = Path(os.path.normpath(root / folder / files.ONE_COMMANDS_OVERRIDE))
        texts[path] = texts.get(path, "") + text
    try:
        for path, text in texts.items():
            write_file(path, text.encode(), workspace, 0o600)
        yield
    finally:
        for path in texts:
            path.unlink(missing_ok=True)


def _settings(kind: str, settings: Mapping[str, object], indent: str) -> Iterator[str]:
    for name, value in settings.items():
        if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_][\w-]*", name):
            raise UsageError(f'{name!r} cannot be the name of a setting of the "{kind}" backend.')
        if (kind, name) in _BLOCKS and isinstance(value, Mapping):
            yield from (f"{indent}{name} {{", *_settings(kind, value, indent + "  "), f"{indent}}}")
        else:
            yield f"{indent}{name} = {_literal(value, name)}"


def _literal(value: object, name: str) -> str:
    if isinstance(value, str | os.PathLike):
        return quote(os.fspath(value))
    if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return json.dumps(value)
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{quote(str(key))} = {_literal(item, name)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple | set | frozenset):
        return "[" + ", ".join(_literal(item, name) for item in value) + "]"
    raise UsageError(f'the backend setting "{name}" holds a {type(value).__name__} that HCL cannot carry.')


def prepare_for_teardown(configuration: Configuration, tree: Path) -> None:
    """Lift `prevent_destroy` and blank the blocks that import or forget, in every module that lies in the tree."""
    for folder in _folders_in(configuration, tree):
        # A supervisor that was killed has left this.
        if os.path.exists(folder / files.ONE_COMMANDS_OVERRIDE):
            (folder / files.ONE_COMMANDS_OVERRIDE).unlink()
        for name in filter(files.is_configuration, files.names_in(folder)):
            path = folder / name
            data = path.read_bytes() if path.is_file() else b""
            if not any(word in data for word in (b"prevent_destroy", b"import", b"removed")):
                continue
            try:
                body = files.parse(data, path).body
            except UsageError:
                continue  # The configuration was read, so this is a file that only the other engine loads.
            lifted = edited(data, dict(_teardown_edits(body, is_json=name.endswith(".json"))))
            if lifted != data:
                write_file(path, lifted, tree)


def _teardown_edits(body: Block, *, is_json: bool) -> Iterator[tuple[Span, bytes]]:
    # Without a provisioner, a `removed` block can only keep its object from being destroyed.
    forgetting = [block for block in body.children("removed") if not block.children("provisioner")]
    for block in (*body.children("import"), *forgetting):
        yield block.span, b"[]" if is_json else b""
    for resource in body.children("resource"):
        for lifecycle in resource.children("lifecycle"):
            guard = lifecycle.attributes.get("prevent_destroy")
            if not guard or guard.value is False:
                continue
            if "\n" in guard.text and not is_json:
                # In a block of one line, the value's line ends are allowed only inside brackets.
                end = guard.span[1]
                yield guard.span, b"(false"
                yield (end, end), b")"
            else:
                yield guard.span, b"false"


def snapshot(configuration: Configuration, tree: Path) -> dict[str, str]:
    """The content of local modules' input files, and of the files that they read by name, by path in the tree.

    It is decoded as Latin-1, so that each character stands for one byte.
    """
    local = [folder for folder in _folders_in(configuration, tree) if not folder.is_relative_to(configuration.data)]
    found = {path: path.read_bytes() for folder in local for path in _inputs(folder)}
    for source, data in list(found.items()):
        for anchor, name in _READ.findall(data):
            base = source.parent if anchor == b"module" else configuration.root
            path = Path(os.path.normpath(base / os.fsdecode(name)))
            small = os.path.isfile(path) and os.access(path, os.R_OK) and path.stat().st_size <= _LARGEST_READ
            if small and is_inside(path, tree) and not path.is_symlink() and not files.is_state(path.name):
                found[path] = path.read_bytes()
    return {str(path.relative_to(tree)): data.decode("latin-1") for path, data in found.items()}


def restore(snapshot: Mapping[str, str], tree: Path) -> bool:
    """Put a snapshot back, and remove configuration and variables added since. True if anything changed."""
    wanted = {tree / name: text.encode("latin-1") for name, text in snapshot.items()}
    if outside := [path for path in wanted if not is_inside(path, tree)]:
        raise UsageError(f"the saved configuration names {outside[0]}, which is outside its workspace.")
    changed = [path for path, data in wanted.items() if not path.is_file() or path.read_bytes() != data]
    for path in changed:
        write_file(path, wanted[path], tree)
    # A lock file that init wrote since must stay: the installed providers are useless without it.
    added = [
        path
        for folder in {path.parent for path in wanted if files.is_configuration(path.name)}
        for path in _inputs(folder)
        if path not in wanted and path.name != files.LOCK_FILE
    ]
    for path in added:
        make_folder(path.parent, tree)
        path.unlink()
    return bool(changed or added)


def _folders_in(configuration: Configuration, tree: Path) -> list[Path]:
    return [folder for folder in configuration.folders if is_inside(folder, tree)]


def _inputs(folder: Path) -> list[Path]:
    names = filter(files.is_engine_input, sorted(files.names_in(folder)))
    return [folder / name for name in names if not name.endswith(files.OUR_OVERRIDE) and (folder / name).is_file()]
