"""Real servers on loopback."""

import contextlib
import shutil
import socket
import subprocess
import time


def free_ports(count):
    """Consecutive ports, since Vault also takes the one after its own."""
    while True:
        with contextlib.ExitStack() as held, contextlib.suppress(OSError, OverflowError):
            first = held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            for port in range(first + 1, first + count):
                held.enter_context(socket.create_server(("127.0.0.1", port)))
            return range(first, first + count)


@contextlib.contextmanager
def running(program, *args, folder, ready=lambda: True):
    assert shutil.which(program), f"{program} is not on PATH: scripts/tox installs it"
    log = folder / f"{program}.log"
    with log.open("wb") as output:
        # With no environment, so that none of the user's settings can aim it at a real system.
        server = subprocess.Popen(
            [shutil.which(program), *args], cwd=folder, env={"HOME": str(folder)}, stdout=output, stderr=output
        )
    try:
        limit = time.monotonic() + 120
        while not answers(ready):
            assert server.poll() is None, f"{program} ended:\n{log.read_text()[-2000:]}"
            assert time.monotonic() < limit, f"{program} is not ready:\n{log.read_text()[-2000:]}"
            time.sleep(0.05)
        yield
    finally:
        server.kill()
        server.wait()


def answers(ready):
    with contextlib.suppress(OSError):
        return ready()


def get(connection, path, token):
    """The status and the body."""
    with contextlib.closing(connection):
        connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
        response = connection.getresponse()
        return response.status, response.read()
