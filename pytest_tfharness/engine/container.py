"""The engine as PID 1 of a container."""

from __future__ import annotations

import functools
import os
import threading
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from python_on_whales import DockerClient
from python_on_whales.client_config import ClientNotFoundError
from python_on_whales.exceptions import DockerException, NoSuchImage

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine import process
from pytest_tfharness.engine.process import LocalProcess
from pytest_tfharness.model.engine import Engine
from pytest_tfharness.model.errors import UsageError

_SCRATCH = "/tfharness"
_HANDLER_TIME = 0.5
_DRAIN_TIME = 5.0
# These describe the host, and would be wrong inside the image.
_HOST_ONLY = {"PATH", "HOME", "HOSTNAME", "TMPDIR", "SHELL", "PWD", "OLDPWD", "LD_LIBRARY_PATH", "LD_PRELOAD"}
_HOST_FILES = ("_CERT_FILE", "_CERT_DIR", "_CA_BUNDLE", "TF_PLUGIN_CACHE_DIR")


def version_answers(image: str) -> Iterator[tuple[str, str]]:
    """Each likely engine binary in the image, with what it prints for `version`."""
    docker = DockerClient()
    named = [word for word in _entrypoint(docker, image)[:1] if Path(word).name.startswith(("terraform", "tofu"))]
    for path in [*named, "terraform", "tofu"]:
        try:
            # Unless it streams, the library lets the docker command write to our terminal.
            output: Any = docker.run(
                image,
                ["version"],
                entrypoint=path,
                envs={"CHECKPOINT_DISABLE": "1"},
                networks=["none"],
                pull="never",
                remove=True,
                stream=True,
            )
            answer = b"".join(line for _, line in output).decode("utf-8", "replace")
        except DockerException as error:
            if "executable file not found" in _said(error):
                continue
            raise UsageError(f'cannot run {path} in the image "{image}": {_said(error)}') from None
        yield path, answer


def _entrypoint(docker: DockerClient, image: str) -> list[str]:
    if not image[:1].isalnum():
        raise UsageError(f'"docker:{image}" names no image. Give one, as in docker:hashicorp/terraform:1.15.')
    try:
        return list(docker.image.inspect(image).config.entrypoint or [])
    except ClientNotFoundError:
        raise UsageError(f"the engine docker:{image} needs the docker command, which is not on PATH.") from None
    except NoSuchImage:
        raise UsageError(f'Docker has no image "{image}".\n  Fetch it with `docker pull {image}`.') from None
    except DockerException as error:
        raise UsageError(f'cannot ask the Docker daemon for the image "{image}": {_said(error)}') from None


class Container:
    """A `Process` in a container. Folders are mounted at their own paths, so a path means the same on both sides."""

    def __init__(
        self,
        engine: Engine,
        args: Sequence[str],
        *,
        cwd: Path,
        env: Mapping[str, str],
        stdout: Path,
        stderr: Path,
        writable: Path,
        readable: Iterable[Path],
    ) -> None:
        self._docker = DockerClient()
        self._name = f"tfharness-{uuid.uuid4().hex[:12]}"
        self._stdout = stdout
        self._exited = threading.Event()
        passed = {
            name: value
            for name, value in env.items()
            if name not in _HOST_ONLY and not name.startswith("DOCKER_") and not name.endswith(_HOST_FILES)
        }
        if Path(cache := env.get("TF_PLUGIN_CACHE_DIR", "")).is_relative_to(writable):
            passed["TF_PLUGIN_CACHE_DIR"] = cache
        shown = {place for folder in readable if folder.exists() for place in (folder, folder.resolve())}
        # The library's own run() would put the values on the command line, and the output in our memory.
        command = [
            *map(str, self._docker.docker_cmd),
            *("run", "--rm", "--name", self._name, "--label", "pytest-tfharness", "--pull", "never"),
            # A signal that reached the docker command, and was passed on, could be the second interrupt.
            *("--sig-proxy=false", "--init=false", "--network", "host", "--log-driver", "none", "--user", _user()),
            *("--tmpfs", f"{_SCRATCH}:exec,mode=1777", f"--env=HOME={_SCRATCH}", f"--env=TMPDIR={_SCRATCH}"),
            *(_mount(folder) + ",readonly" for folder in sorted(shown - {writable})),
            # Names only: the docker command reads the values from its environment, where `ps` cannot.
            *(f"--env={name}" for name in passed),
            *(_mount(writable), "--workdir", str(cwd), "--entrypoint", str(engine.path), str(engine.image)),
            *args,
        ]
        self._client = LocalProcess(command, cwd=cwd, env={**os.environ, **passed}, stdout=stdout, stderr=stderr)
        self.pid = self._client.pid
        self.identity = {
            "container": self._name,
            "host": os.environ.get("DOCKER_HOST"),
            "client": self._client.identity,
        }

    def interrupt(self) -> None:
        threading.Thread(target=self._signal, args=("INT", _HANDLER_TIME), daemon=True).start()

    def kill(self) -> None:
        threading.Thread(target=self._signal, args=("KILL", 0), daemon=True).start()

    def _signal(self, name: str, patience: float) -> None:
        while not _is_running(self._docker, self._name):
            if self._exited.wait(0.05):
                return
        # The kernel drops a signal to a PID 1 that has no handler yet. One that has printed has its handler.
        limit = time.monotonic() + patience
        with swallowed(OSError):
            while time.monotonic() < limit and not self._stdout.stat().st_size:
                time.sleep(0.01)
        with swallowed(DockerException):
            self._docker.kill(self._name, signal=name)

    def wait(self) -> int:
        code = self._client.wait()
        if code:
            # If only the docker command died, the engine is still at work.
            with swallowed(DockerException):
                if _is_running(self._docker, self._name):
                    self._docker.wait(self._name)
            _remove(self._docker, self._name)
        self._exited.set()
        return code


def stop_orphan(identity: Mapping[str, Any], grace: float, *, interrupt: bool) -> None:
    """Stop and remove a container that a supervisor started before it died."""
    docker, name = DockerClient(host=identity["host"]), identity["container"]
    with swallowed(ClientNotFoundError):
        if _is_running(docker, name):
            if interrupt:
                with swallowed(DockerException):
                    docker.kill(name, signal="INT")
            limit = time.monotonic() + grace
            while time.monotonic() < limit and _is_running(docker, name):
                time.sleep(0.1)
            # It has yet to write the last of the engine's events, which say what was created.
            process.stop_orphan(identity["client"], _DRAIN_TIME, interrupt=False)
        else:
            process.stop_orphan(identity["client"], 0, interrupt=False)
        _remove(docker, name)


def _is_running(docker: DockerClient, name: str) -> bool:
    try:
        return bool(docker.container.inspect(name).state.running)
    except DockerException:
        return False


def _remove(docker: DockerClient, name: str) -> None:
    with swallowed(DockerException):
        docker.remove(name, force=True, volumes=True)


def _mount(folder: Path) -> str:
    # The value is read as CSV, so a comma or quote in the path needs quoting.
    path = str(folder).replace('"', '""')
    return f'--mount=type=bind,"source={path}","target={path}"'


def _user() -> str:
    """The user in the container whose files belong to us outside it. Under a rootless daemon, that is root."""
    return "0:0" if _is_rootless() else f"{os.getuid()}:{os.getgid()}"


@functools.cache
def _is_rootless() -> bool:
    with swallowed(DockerException, ValueError):
        return any("rootless" in option for option in DockerClient().info().security_options or ())
    return False


def _said(error: DockerException) -> str:
    return (error.stderr or "no answer").strip()
