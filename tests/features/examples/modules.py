"""A small module repository, as a maintainer would have it."""

import subprocess

from tests.repositories import commit

MODULE = """
variable "name" {}
variable "words" { default = 2 }
resource "random_pet" "this" {
  prefix = var.name
  length = var.words
}
output "id" { value = random_pet.this.id }
"""


def example(source="../..", name='"jobs"'):
    return f'module "queue" {{\n  source = "{source}"\n  name   = {name}\n}}\n'


def released(project, files=None):
    project.write({"main.tf": MODULE, "examples/basic/main.tf": example(), **(files or {})})
    commit(project.folder, "v1.0.0")
    return project


def git(folder, *args):
    subprocess.run(["git", *args], cwd=folder, check=True, capture_output=True)


def outcomes(result):
    """Maps each test's id to its outcome, for a run with -v."""
    words = (line.split() for line in result.stdout.splitlines())
    return {line[0]: line[1] for line in words if len(line) > 1 and "::" in line[0] and line[1].isupper()}
