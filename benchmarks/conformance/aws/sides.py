"""The AWS stacks, and the two ways to run one: on moto, and under the mock."""

from collections.abc import Mapping
from pathlib import Path

from benchmarks.conformance.recording import STEPS, Recording, Stack, record
from pytest_tfharness import Harness

_FOLDER = Path(__file__).parent


def stack(name: str, files: Mapping[str, str]) -> Stack:
    return Stack(name, {"common.tf": (_FOLDER / "common.tf").read_text("utf-8"), **files})


def stacks() -> dict[str, Stack]:
    paths = sorted(_FOLDER.glob("stacks/*.tf"))
    return {path.stem: stack(path.stem, {"main.tf": path.read_text("utf-8")}) for path in paths}


def on_moto(tf: Harness, stack: Stack, moto: Mapping[str, str], timeout: float) -> Recording:
    """`moto` has the variables that point the provider at the server."""
    # S3 Control puts the account before the host. Only a proxy is sent such a request.
    proxied = {
        "HTTP_PROXY": moto["AWS_ENDPOINT_URL"],
        "NO_PROXY": "localhost,127.0.0.1",
        "AWS_ENDPOINT_URL_S3_CONTROL": "http://s3-control.eu-west-1.moto.invalid",
    }
    env, name = {**moto, **proxied}, f"{stack.name}-moto"
    # Types such as aws_default_vpc take over what is there, which on moto is ours too.
    ws = tf.workspace(files=stack.files, vars=_variables(stack), env=env, name=name, destroy_imported=True)
    return record(ws, timeout)


def under_mock(tf: Harness, stack: Stack, timeout: float) -> Recording:
    ws = tf.workspace(files=stack.files, vars=_variables(stack), mock="all", name=f"{stack.name}-mock")
    return record(ws, timeout)


def _variables(stack: Stack) -> dict[str, str]:
    return {"stack": stack.name, "step": STEPS[0]}
