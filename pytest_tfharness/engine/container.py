"""The engine as PID 1 of a container."""

from __future__ import annotations

import contextlib
import functools
import os
import subprocess
import threading
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from python_on_whales import DockerClient
from python_on_whales.client_config import ClientNotFoundError
from python_on_whales.exceptions import DockerException, NoSuchImage

from pytest_tfharness.engine.process import LocalProcess
from pytest_tfharness.model.engine import Engine
from pytest_tfharness.model.errors import UsageError

_SCRATCH = "/tfharness"
# These describe the host, and would be wrong inside the image.
_HOST_ONLY = {"PATH", "HOME", "HOSTNAME", "TMPDIR", "SHELL", "PWD", "OLDPWD", "LD_LIBRARY_PATH", "LD_PRELOAD"}
_HOST_FILES = ("_CERT_FILE", "_CERT_DIR", "_CA_BUNDLE", "TF_PLUGIN_CACHE_DIR")


def version_answers(image: str) -> Iterator[tuple[str, str]]:
    """Each likely engine binary in the image, with what it prints for `version`."""
    docker = DockerClient()
    try:
        entrypoint = docker.image.inspect(image).config.entrypoint or []
    except ClientNotFoundError:
        raise UsageError(f"the engine docker:{image} needs the docker command, which is not on PATH.") from None
    except NoSuchImage:
        raise UsageError(f'Docker has no image "{image}".\n  Fetch it with `docker pull {image}`.') from None
    except DockerException as error:
        raise UsageError(f"cannot ask the Docker daemon for the image {image}: {_said(error)}") from None
    named = [word for word in entrypoint[:1] if Path(word).name.startswith(("terraform", "tofu"))]
    for path in [*named, "terraform", "tofu"]:
        with contextlib.suppress(DockerException):
            answer = docker.run(image, ["version"], entrypoint=path, remove=True, pull="never", networks=["none"])
            yield path, str(answer)


class Container:
    """Folders are mounted at their own paths, so that a path means the same on both sides."""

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
        self._exited = threading.Event()
        self.identity = {"container": self._name, "host": os.environ.get("DOCKER_HOST")}
        passed = {
            name: value
            for name, value in env.items()
            if name not in _HOST_ONLY and not name.startswith("DOCKER_") and not name.endswith(_HOST_FILES)
        }
        docker = [str(word) for word in self._docker.docker_cmd]
        create = [
            *("create", "--name", self._name, "--label", "pytest-tfharness", "--pull", "never"),
            *("--init=false", "--network", "host", "--log-driver", "none", "--user", _user()),
            *("--tmpfs", f"{_SCRATCH}:exec,mode=1777", f"--env=HOME={_SCRATCH}", f"--env=TMPDIR={_SCRATCH}"),
            *(_mount(folder) + ",readonly" for folder in sorted({*readable} - {writable}) if folder.exists()),
            # Names only: the docker command reads the values from its environment, where `ps` cannot.
            *(f"--env={name}" for name in passed),
            *(_mount(writable), "--workdir", str(cwd), "--entrypoint", str(engine.path), str(engine.image)),
            *args,
        ]
        # The library's own create() has no way to give the docker command an environment.
        made = subprocess.run(docker + create, env={**os.environ, **passed}, capture_output=True, text=True)
        if made.returncode:
            raise UsageError(f"cannot create a container from {engine.image}: {made.stderr.strip()}")
        attach = [*docker, "start", "--attach", self._name]
        self._client = LocalProcess(attach, cwd=cwd, env=os.environ, stdout=stdout, stderr=stderr)
        self.pid = self._client.pid

    def interrupt(self) -> None:
        self._signal("INT")

    def kill(self) -> None:
        self._signal("KILL")

    def _signal(self, name: str) -> None:
        def deliver() -> None:
            # A container that has yet to start cannot be signalled.
            with contextlib.suppress(DockerException):
                while self._docker.container.inspect(self._name).state.status == "created":
                    if self._exited.wait(0.05):
                        return
                self._docker.kill(self._name, signal=name)

        threading.Thread(target=deliver, daemon=True).start()

    def wait(self) -> int:
        code = self._client.wait()
        with contextlib.suppress(DockerException):
            # If only the docker command died, the engine is still at work.
            if self._docker.container.inspect(self._name).state.running:
                self._docker.wait(self._name)
                code = code or 1
        self._exited.set()
        with contextlib.suppress(DockerException):
            self._docker.remove(self._name, force=True, volumes=True)
        return code


def stop_orphan(identity: Mapping[str, Any], grace: float, *, interrupt: bool) -> None:
    """Stop and remove a container that a supervisor started before it died."""
    docker, name = DockerClient(host=identity["host"]), identity["container"]

    def wait() -> None:
        with contextlib.suppress(DockerException):
            docker.wait(name)

    with contextlib.suppress(DockerException, ClientNotFoundError):
        if docker.container.inspect(name).state.running:
            if interrupt:
                docker.kill(name, signal="INT")
            waiter = threading.Thread(target=wait, daemon=True)
            waiter.start()
            waiter.join(grace)
        docker.remove(name, force=True, volumes=True)


def _mount(folder: Path) -> str:
    # The value is read as CSV, so a comma or quote in the path needs quoting.
    path = str(folder).replace('"', '""')
    return f'--mount=type=bind,"source={path}","target={path}"'


@functools.cache
def _user() -> str:
    """Whoever makes files that belong to us: under a rootless daemon that is the container's root."""
    with contextlib.suppress(DockerException, ValueError):
        if any("rootless" in option for option in DockerClient().info().security_options or ()):
            return "0:0"
    return f"{os.getuid()}:{os.getgid()}"


def _said(error: DockerException) -> str:
    return (error.stderr or "no answer").strip()
