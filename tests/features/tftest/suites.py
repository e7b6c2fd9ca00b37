"""Modules with test files, and the verdicts that the plain engine gives for them."""

import json
import subprocess
import xml.etree.ElementTree as ElementTree

from tests import tools

# Each run that applies leaves a line in the file `log`, and a file in the folder `cloud` until it is destroyed.
LOGGING = """
variable "cloud" {}
variable "log" {}
variable "name" { default = "it" }
variable "then" { default = "true" }
resource "local_file" "it" {
  filename = "${var.cloud}/${var.name}"
  content  = var.name
}
resource "terraform_data" "step" {
  triggers_replace = local_file.it.filename
  provisioner "local-exec" { command = "echo ${var.name} >> ${var.log}; ${var.then}" }
}
output "name" { value = local_file.it.content }
"""


def run(name, *, expect=None, then="true"):
    """A run of LOGGING. `then` is a shell command for after its file is made."""
    return f"""
run "{name}" {{
  variables {{
    name = "{name}"
    then = {json.dumps(then)}
  }}
  assert {{
    condition     = output.name == "{expect or name}"
    error_message = "It has the wrong name."
  }}
}}
"""


class Logging:
    """A project whose root is LOGGING."""

    def __init__(self, project, files):
        self.project = project
        self.cloud, self.log = project.home.parent / "cloud", project.home.parent / "log"
        self.cloud.mkdir()
        self.log.touch()
        project.write({"main.tf": LOGGING, **files})
        project.env.update(TF_VAR_cloud=str(self.cloud), TF_VAR_log=str(self.log))

    @property
    def applied(self):
        return self.log.read_text().split()

    @property
    def left(self):
        return [*self.cloud.iterdir(), *self.project.workspaces()]


def plain_verdicts(engine, folder):
    def command(*words):
        env = tools.plain_environment(TF_CLI_CONFIG_FILE="/dev/null")
        return subprocess.run([engine, *words], cwd=folder, env=env, capture_output=True, text=True)

    installed = command("init", f"-plugin-dir={tools.MIRROR}")
    assert installed.returncode == 0, installed.stderr
    runs = [json.loads(line).get("test_run", {}) for line in command("test", "-json").stdout.splitlines()]
    return {f"{run['path']}::{run['run']}": run["status"] for run in runs if "status" in run}


def junit_outcomes(path):
    """Each test's name, with "passed" or the tag that says otherwise."""
    cases = ElementTree.parse(path).iter("testcase")
    tags = ("failure", "error", "skipped")
    return {case.get("name"): next((tag for tag in tags if case.find(tag) is not None), "passed") for case in cases}
