"""moto, standing in for AWS on loopback."""

import contextlib
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from benchmarks.lab import BenchmarkFailed


@contextlib.contextmanager
def moto(log: Path, env: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """Yields the variables that point the AWS provider at it."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        host, port = free.getsockname()
    command = [sys.executable, "-m", "moto.server", "-H", host, "-p", str(port)]
    with log.open("wb") as output, subprocess.Popen(command, env=env, stdout=output, stderr=output) as server:
        try:
            limit = time.monotonic() + 120
            while b"Running on" not in log.read_bytes():
                if server.poll() is not None or time.monotonic() > limit:
                    raise BenchmarkFailed(f"moto did not start:\n{log.read_text()}")
                time.sleep(0.05)
            yield {"AWS_ENDPOINT_URL": f"http://{host}:{port}", "AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b"}
        finally:
            server.kill()
