"""Folders to test on, and the plain engine to run in them."""

import json
import os
import subprocess

from tests import tools

ITEM = 'resource "terraform_data" "item" {}\n'


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def call(source, name="m"):
    return f'module "{name}" {{\n  source = "{source}"\n}}\n'


def contents(folder):
    """Every entry below the folder, without following links."""
    return {
        path: os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
    }


def run(engine, folder, *arguments, check=True, **env):
    done = subprocess.run(
        [engine, *arguments],
        cwd=folder,
        env=tools.plain_environment(TF_CLI_ARGS="-no-color", **{"TF_CLI_CONFIG_FILE": os.devnull, **env}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def apply(engine, folder):
    run(engine, folder, "init")
    run(engine, folder, "apply", "-auto-approve")
    outputs = json.loads(run(engine, folder, "output", "-json").stdout)
    return {name: output["value"] for name, output in outputs.items()}
