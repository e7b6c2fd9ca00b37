"""Projects to stage, and ways to compare them with their copies."""

import os
import stat
import subprocess
import time

from tests import tools


def output(name, value):
    return f'output "{name}" {{\n  value = {value}\n}}\n'


def provisioner(command, more=""):
    body = f'command = "{command}"\n{more}'
    return f'resource "terraform_data" "run" {{\nprovisioner "local-exec" {{\n{body}\n}}\n}}\n'


RUNS = provisioner("true")


def many(folder, count):
    return {f"{folder}/{number}.txt": "" for number in range(count)}


def shell(folder, script, check=True):
    who = {f"GIT_{role}_{part}": "t@example.test" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
    env = tools.plain_environment(**who, GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")
    done = subprocess.run(["sh", "-ec", script], cwd=folder, env=env, capture_output=True, text=True)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def commit(folder, tag="v1"):
    shell(folder, f"git init -qb main; git add -A; git commit -qm {tag}; git tag -am {tag} {tag}")
    return folder


def let_settle():
    """A file that has only just changed is always copied anew, whatever a spare holds."""
    time.sleep(0.03)


def survey(folder):
    """The mode, the time and the content of every entry below the folder, without following links."""
    found = {}
    for parent, folders, files in os.walk(folder):
        for path in (os.path.join(parent, name) for name in folders + files):
            status = os.lstat(path)
            content = os.readlink(path) if stat.S_ISLNK(status.st_mode) else None
            if stat.S_ISREG(status.st_mode):
                with open(path, "rb") as file:
                    content = file.read()
            found[os.path.relpath(path, folder)] = (status.st_mode, status.st_mtime_ns, content)
    return found
