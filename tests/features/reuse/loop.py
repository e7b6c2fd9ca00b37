"""An author's project, run again and again with `--tfh-reuse`. Its "cloud" is a folder."""

import json
import textwrap

# Each create gives its file a new line in the log, so the log shows what was made twice.
STACK = """
variable "cloud" {}
variable "name" {}
variable "content" { default = "first" }
variable "upstream" { default = "" }

resource "terraform_data" "slow" {
  input = { cloud = var.cloud, name = var.name, upstream = var.upstream, at = path.cwd }
  provisioner "local-exec" {
    command = "echo +${var.name} >> ${var.cloud}.log"
  }
  provisioner "local-exec" {
    when    = destroy
    command = "echo -${self.input.name} >> ${self.input.cloud}.log"
  }
}

resource "local_file" "it" {
  filename = "${var.cloud}/${var.name}"
  content  = var.content
}

output "name" { value = terraform_data.slow.output.name }
"""

PRELUDE = """
import os, pathlib
import pytest

CLOUD = str(pathlib.Path(__file__).parent / "cloud")

def given(name, **more):
    return {"cloud": CLOUD, "name": name, **more}

"""


class Loop:
    def __init__(self, project):
        self.project = project
        self.cloud = project.folder / "cloud"
        self.cloud.mkdir()
        project.write({"stack/main.tf": STACK, "cloud.log": ""})

    def write(self, tests):
        self.project.write({"test_it.py": PRELUDE + textwrap.dedent(tests)})

    def edit(self, name, old, new):
        path = self.project.folder / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def run(self, *args, env=None):
        # Python knows an edited file by its size and its time in seconds.
        return self.project.pytest("--tfh-reuse", *args, env={"PYTHONDONTWRITEBYTECODE": "1", **(env or {})})

    @property
    def made(self):
        return {path.name: path.read_text() for path in self.cloud.iterdir()}

    @property
    def log(self):
        return (self.project.folder / "cloud.log").read_text().split()

    def listed(self):
        return json.loads(self.project.tfharness("list", "--json").stdout)

    def assert_swept(self, *args, env=None):
        result = self.project.tfharness("sweep", "--yes", *args, env=env)
        assert result.returncode == 0, result.stdout
        assert self.made == {}
        assert sorted(line[1:] for line in self.log if line[0] == "+") == sorted(
            line[1:] for line in self.log if line[0] == "-"
        )
        assert [path for path in (self.project.home / "runs").rglob("*") if path.is_file()] == []
