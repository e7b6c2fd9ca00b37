"""Turns an `--tfh-engine` value into an engine, and says why it is that one."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.environment import engine_environment
from pytest_tfharness.engine.home import Home, file_identity, is_engine_binary, private_folder, write_atomically
from pytest_tfharness.model.engine import Engine, Version, command_name, is_tofu
from pytest_tfharness.model.errors import UsageError, nearest
from pytest_tfharness.model.values import digest

_COMMANDS = {"terraform": "terraform", "tofu": "tofu", "opentofu": "tofu"}
_OLDEST = {"terraform": "1.3", "opentofu": "1.9"}


def find_engine(spec: str | None, home: Home) -> tuple[Engine, str]:
    """The engine that `spec` names, or the default one, and the reason for the choice."""
    engine, why = _choose(spec, home)
    return require_recent(engine), why


def require_recent(engine: Engine) -> Engine:
    if engine.version < _OLDEST[engine.name]:
        raise UsageError(
            f"{engine} is too old: {_OLDEST[engine.name]} or later is needed."
            f"\n  {_how_to_install(command_name(engine))}"
        )
    return engine


def _choose(spec: str | None, home: Home) -> tuple[Engine, str]:
    if not spec:
        return _default(home)
    if spec.startswith("docker:"):
        return _probe_image(spec.removeprefix("docker:")), "the image was asked for"
    name, _, wanted = spec.partition("@")
    if name in _COMMANDS and "/" not in spec:
        return _by_name(_COMMANDS[name], wanted.removeprefix("v"), home)
    if path := shutil.which(os.path.expanduser(spec)):
        return _probe(Path(path).absolute(), home), "the path was asked for"
    if os.path.lexists(spec):
        raise UsageError(f'the engine "{spec}" is not an executable file.')
    match = "/" not in spec and nearest(name, _COMMANDS)
    hint = f'Did you mean "{match}"?' if match else "Give terraform, tofu, terraform@1.5.7, a path or docker:IMAGE."
    raise UsageError(f'no engine "{spec}".\n  {hint}')


def _default(home: Home) -> tuple[Engine, str]:
    if not (found := next(_candidates(["terraform", "tofu"], home), None)):
        raise UsageError(f"no engine: neither terraform nor tofu is on PATH.\n  {_how_to_install('terraform')}")
    path, why = found
    return _probe(path, home), why


def _by_name(command: str, wanted: str, home: Home) -> tuple[Engine, str]:
    seen = []
    for path, why in _candidates([command], home, wanted):
        engine = _probe(path, home)
        if not wanted or _satisfies(engine.version, wanted):
            return engine, why
        seen.append(str(engine))
    spec = f"{command}@{wanted}" if wanted else command
    others = f" Found only {', '.join(seen)}." if seen else ""
    raise UsageError(f"no engine {spec}, on PATH or installed.{others}\n  {_how_to_install(spec)}")


def _satisfies(version: str, wanted: str) -> bool:
    return f"{version}.".startswith(f"{wanted}.")


def _candidates(commands: list[str], home: Home, wanted: str = "") -> Iterator[tuple[Path, str]]:
    installed = [
        path
        for command in commands
        for path in sorted(
            home.installed_engines.glob(f"*/[0-9]*/bin/{command}"),
            key=lambda path: Version(path.parts[-3]),
            reverse=True,
        )
    ]
    for path in installed:
        if wanted and _satisfies(path.parts[-3], wanted):
            yield path, "that version was installed by `tfharness install`"
    for command in commands:
        if on_path := shutil.which(command):
            yield Path(on_path).absolute(), f"{command} is on PATH"
    for path in installed:
        yield path, "none is on PATH, and this is the newest that `tfharness install` fetched"


def _how_to_install(spec: str) -> str:
    return f"Run `tfharness install {spec}` (it needs the toolchain extra), or give --tfh-engine a path."


def _probe(path: Path, home: Home) -> Engine:
    """Asking takes as long as a small apply, so a binary's answer is kept until the binary changes."""
    key = digest(file_identity(path))
    note = home.cache / "engines" / key
    with swallowed(OSError):
        if engine := _identify(note.read_text("utf-8"), path):
            return engine
    engine = ask_version(path, Path.cwd())
    # A version manager's shim stays the same while the engine behind it changes.
    if is_engine_binary(path):
        answer = f"{'OpenTofu' if is_tofu(engine) else 'Terraform'} v{engine.version}"
        write_atomically(private_folder(note.parent) / key, answer.encode())
    return engine


def ask_version(path: Path, folder: Path) -> Engine:
    try:
        answer = subprocess.run(
            [path, "version"],
            cwd=folder,
            env=engine_environment(os.environ, {"CHECKPOINT_DISABLE": "1"}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=60,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UsageError(f"cannot run the engine {path}: {error}") from None
    if not (engine := _identify(answer.stdout, path)):
        said = (answer.stdout + answer.stderr).strip()[:300] or "nothing"
        raise UsageError(
            f"{path} is neither Terraform nor OpenTofu. Asked for its version in {folder}, it said: {said}"
        )
    return engine


def _probe_image(image: str) -> Engine:
    from pytest_tfharness.engine import container

    for path, answer in container.version_answers(image):
        if engine := _identify(answer, Path(path), image):
            return engine
    raise UsageError(f'the image "{image}" has no terraform or tofu as its entrypoint or on its PATH.')


def _identify(answer: str, path: Path, image: str | None = None) -> Engine | None:
    match = re.search(r"^(Terraform|OpenTofu) v(\d\S*)", answer, re.MULTILINE)
    return Engine(match[1].lower(), Version(match[2]), path, image) if match else None
