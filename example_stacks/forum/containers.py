"""An image that holds an engine, built with no registry, for the daemon that DOCKER_HOST names."""

import contextlib
import ctypes
import functools
import os
import shutil
import tarfile
import tempfile
from pathlib import Path

import pytest
from python_on_whales import docker

CLONE_NEWNET = 0x40000000


@contextlib.contextmanager
def image_of(engine):
    """Gives the image's name. Whatever the block starts shares its loopback with the daemon's containers."""
    if lack := missing():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(lack)
    with network(os.environ.get("DOCKERD_NETWORK")):
        yield build(engine)


def missing():
    if not os.environ.get("DOCKER_HOST"):
        return "needs a Docker daemon: set DOCKER_HOST, or run under scripts/with-dockerd"
    if not shutil.which("busybox"):
        return "needs a static busybox for the image: on Debian, install busybox-static"
    return None


@functools.cache
def build(engine):
    with tempfile.NamedTemporaryFile(suffix=".tar") as file:
        with tarfile.open(file.name, "w", dereference=True) as tar:
            tar.add(engine, f"bin/{engine.name}")
            tar.add(shutil.which("busybox"), "bin/sh")
            # conda-forge's builds link no library, but they do name the loader.
            for loader in Path("/").glob("lib*/ld-linux*"):
                tar.add(loader)
        # One for each xdist worker, so that a test which lists the image's containers sees only its own.
        name = f"tfharness-example-{engine.name}-{os.environ.get('PYTEST_XDIST_WORKER', 'main')}"
        docker.import_(file.name, name, changes=["ENV PATH=/bin", f"LABEL name={name}"])
    return name


@contextlib.contextmanager
def network(namespace):
    """scripts/with-dockerd gives its daemon a network of its own."""
    if not namespace:
        yield
        return
    with open("/proc/thread-self/ns/net") as ours, open(namespace) as theirs:
        join(theirs)
        try:
            yield
        finally:
            join(ours)


def join(namespace):
    # os.setns needs Python 3.12.
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), f"cannot join the network {namespace.name}")
