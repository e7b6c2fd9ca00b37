"""Seeded random Terragrunt repositories, and their comparison with `terragrunt run --all`.

A hook logs what each plan and apply of a unit is given. Each mock that must not reach an apply has MOCK in its value,
so plain Terragrunt's own log says which applies we are to refuse.

No `config_path` names a file: `run --all` in Terragrunt 1.0 takes that for another unit, and so gets the order wrong.
"""

import json
import os
import random
import re
import subprocess
from dataclasses import dataclass, field

from pytest_tfharness import Harness, HarnessError
from pytest_tfharness.features.terragrunt.program import find_terragrunt
from tests import tools
from tests.config.folders import write

SILENT = 'variable "given" { type = any }\nvariable "name" {}\nresource "terraform_data" "it" { input = var.given }\n'
OUTPUTS = """
output "id" { value = "${var.name}-${substr(sha1(jsonencode(var.given)), 0, 6)}" }
output "ids" { value = { web = "${var.name}-web" } }
output "gateway" { value = null }
"""
ROOT = """
terraform {
  before_hook "log" {
    commands = ["plan", "apply"]
    execute  = ["sh", "-c", "echo $TF_VAR_given $(cat *.txt 2>/dev/null) > $LOGS/$TG_CTX_COMMAND-$TF_VAR_name"]
  }
}
inputs = { name = basename(get_terragrunt_dir()) }
"""
INCLUDE = 'include "root" { path = find_in_parent_folders("root.hcl") }\n'
REMOTE_STATE = """
remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = "${get_terragrunt_dir()}/real.tfstate" }
}
"""
MOCKS = '{ id = "MOCK", gateway = "MOCK", ids = { web = "MOCK", batch = "MOCK" } }'
USES = {"%s.id": 6, "%s.ids.web": 3, 'try(%s.gateway, "none")': 2, 'try(%s.ids.batch, "none")': 2, "%s.ids.batch": 0.5}
MERGING = {
    "": 3,
    'mock_outputs_merge_strategy_with_state = "shallow"': 2,
    'mock_outputs_merge_strategy_with_state = "deep_map_only"': 2,
    "mock_outputs_merge_with_state = true": 1,
}
ALLOWED = {"": 3, '["plan"]': 3, '["plan", "apply", "destroy"]': 1}
PLACES = {"own": 3, "included": 1, "deep include": 1, "read": 2, "autoinclude": 2}
KINDS = {"reads": 10, "unused": 2, "order": 1, "skipped": 1, "disabled": 1}
ACTIONS = ['["all_except_output"]', '["apply"]', '["plan"]', '["destroy"]']


@dataclass
class Repository:
    files: dict[str, str] = field(default_factory=dict)
    # Each unit's folder and the units that it needs, after those.
    folders: dict[str, str] = field(default_factory=dict)
    needs: dict[str, set[str]] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    newer: bool = False


def draw(seed, units):
    rng, repository = random.Random(seed), Repository()
    repository.files |= {"root.hcl": ROOT, "modules/silent/main.tf": SILENT, "modules/full/main.tf": SILENT + OUTPUTS}
    # Terragrunt 1.0 needs an experiment for autoinclude and for a stack's folder.
    repository.newer = rng.random() < 0.7
    repository.env["TG_EXPERIMENT"] = "deep-merge,stack-dependencies" if repository.newer else "deep-merge"
    repository.env["TG_FEATURE"] = f"off={rng.random() < 0.7}".lower()
    if rng.random() < 0.35:
        source = 'terraform { source = "${get_repo_root()}/modules//full" }\ninputs = { given = values.given }\n'
        repository.files["catalog/member/terragrunt.hcl"] = INCLUDE + source + rng.choice(["", REMOTE_STATE])
        repository.files["live/stack/terragrunt.stack.hcl"] = (
            'unit "member" {\nsource = "../../catalog/member"\npath = "member"\nvalues = { given = ["a"] }\n}\n'
        )
        repository.folders["member"], repository.needs["member"] = "live/stack/.terragrunt-stack/member", set()
    while len(repository.folders) < units:
        _Unit(rng, repository, f"u{len(repository.folders)}").add()
    return repository


def _pick(rng, weights):
    return rng.choices(list(weights), list(weights.values()))[0]


class _Unit:
    def __init__(self, rng, repository, name):
        self.rng, self.repository, self.name = rng, repository, name
        self.blocks, self.locals, self.given, self.after = [], [f'label = "{name}"'], ['"own"'], []
        self.files = {}

    def add(self):
        rng, repository = self.rng, self.repository
        earlier = list(repository.folders)
        repository.needs[self.name] = set()
        for other in rng.sample(earlier, min(len(earlier), rng.choice([1, 1, 2]))):
            self._depend_on(other)
        if rng.random() < 0.3:
            self._exclude()
        if rng.random() < 0.2:
            self.given.append("deep_merge({ a = { b = 1 } }, { a = { c = 2 } })")
        module = _pick(rng, {"full": 8, "silent": 1})
        self.files["terragrunt.hcl"] = "\n".join(
            [
                INCLUDE + rng.choice(["", REMOTE_STATE]),
                f'terraform {{ source = "../../modules//{module}" }}',
                *("locals {", *self.locals, "}"),
                f"dependencies {{ paths = {json.dumps(self.after)} }}" if self.after else "",
                *self.blocks,
                f"inputs = {{ given = [{', '.join(self.given)}] }}\n",
            ]
        )
        repository.folders[self.name] = f"live/{self.name}"
        repository.files |= {os.path.normpath(f"live/{self.name}/{name}"): text for name, text in self.files.items()}

    def _exclude(self):
        rng = self.rng
        more = rng.choice(["", "no_run = true", "no_run = true", "exclude_dependencies = true"])
        block = f"exclude {{\nif = feature.off.value\nactions = {rng.choice(ACTIONS)}\n{more}\n}}"
        self.blocks.append(f'feature "off" {{ default = false }}\n{block}')

    def _depend_on(self, other):
        rng, kind, place = self.rng, _pick(self.rng, KINDS), _pick(self.rng, PLACES)
        path, outputs, mocks = f"../{other}", f"dependency.{other}.outputs", MOCKS
        if other == "member" and self.repository.newer and rng.random() < 0.7:
            path, outputs, mocks = "../stack", f"{outputs}.member", f"{{ member = {MOCKS} }}"
        elif other == "member":
            path = "../stack/.terragrunt-stack/member"
        if kind != "disabled":
            self.repository.needs[self.name].add(other)
            if other != "member" and rng.random() < 0.15:
                read = rng.choice([f"../{other}", f"../{other}/terragrunt.hcl"])
                self.given.append(f'read_terragrunt_config("{read}").locals.label')
        if kind == "order":
            self.after.append(path)
            return
        if kind in ("skipped", "disabled"):
            switch = "skip_outputs = true" if kind == "skipped" else "enabled = false"
            settings, use = [switch, f"mock_outputs = {mocks.replace('MOCK', 'fixed')}"], f"{outputs}.id"
        else:
            allowed = _pick(rng, ALLOWED)
            settings = [f"mock_outputs = {mocks}", _pick(rng, MERGING)] if rng.random() < 0.85 else []
            settings += [f"mock_outputs_allowed_terraform_commands = {allowed}"] if allowed else []
            use = _pick(rng, USES) % outputs if kind == "reads" else '"unused"'
        self._place(other, place, path, settings, use)

    def _place(self, other, place, path, settings, use):
        def block(*lines):
            return "\n".join([f'dependency "{other}" {{', f'config_path = "{path}"', *lines, "}\n"])

        def generate(value):
            mode = self.rng.choice(["skip", "overwrite"])
            return f'generate "{other}" {{\npath = "{other}.txt"\nif_exists = "{mode}"\ncontents = {value}\n}}\n'

        # Terragrunt 1.0 merges an autoinclude into each file beside it, so this one lies elsewhere.
        file = f"../shared/{self.name}-{other}.hcl"
        if place == "autoinclude" and self.repository.newer and "terragrunt.autoinclude.hcl" not in self.files:
            self.files["terragrunt.autoinclude.hcl"] = block(*settings) + generate(use)
            place = None
        elif place == "read":
            self.files[file] = block(*settings) + f"inputs = {{ it = {use} }}\n"
            self.locals.append(f'{other} = read_terragrunt_config("{file}").inputs.it')
            use = f"local.{other}"
        elif place in ("included", "deep include"):
            strategy = "deep" if place == "deep include" else "shallow"
            self.files[file] = block(*settings)
            self.blocks.append(f'include "{other}" {{\npath = "{file}"\nmerge_strategy = "{strategy}"\n}}')
            self.blocks += [block()] if strategy == "deep" and "enabled = false" not in settings else []
        else:
            self.blocks.append(block(*settings))
        if place in ("read", None) and "enabled = false" not in settings:
            # Not every Terragrunt orders its units by such a block.
            self.after.append(path)
        if place and self.rng.random() < 0.25:
            self.blocks.append(generate(use))
        elif place:
            self.given.append(use)


def compare(repository, folder, engine):
    """What plain Terragrunt leads us to expect of each command, what we did, and all that was said on the way."""
    expected, said = {}, []
    for command in ("plan", "apply"):
        project, env = _set_up(repository, folder / f"plain-{command}")
        env = tools.plain_environment(**env, TG_TF_PATH=str(engine), TG_NON_INTERACTIVE="1", TG_NO_COLOR="1")
        words = [find_terragrunt(tools.HOME, os.environ)[0], "run", "--all", "--log-level=error", "--", command]
        done = subprocess.run(words, cwd=project / "live", env=env, capture_output=True, text=True, timeout=600)
        expected |= _logged(project)
        said.append(f"terragrunt run --all {command}:\n{done.stderr}")
    refused = set()
    for name, needs in repository.needs.items():
        if "MOCK" in expected.get(f"apply-{name}", "") or needs & refused:
            refused.add(name)
            expected.pop(f"apply-{name}", None)

    project, env = _set_up(repository, folder / "ours")
    with Harness(engine=engine) as tf:
        units = []
        for path in repository.folders.values():
            try:
                units.append(tf.terragrunt(project / path, env=env))
            except HarnessError as error:
                said.append(str(error))
        for run_all in (tf.plan_all, tf.apply_all):
            try:
                run_all(*units)
            except HarnessError as error:
                said.append(f"{run_all.__name__}:\n{error}")
    assert not list(project.rglob("*.tfstate"))
    return expected, _logged(project), "\n\n".join(said)


def _set_up(repository, folder):
    project = write(folder / "project", repository.files)
    subprocess.run(["git", "init", "-q"], cwd=project, check=True)
    (folder / "logs").mkdir()
    return project, {**repository.env, "LOGS": str(folder / "logs")}


def _logged(project):
    """Generated files have a comment that says nothing of the unit."""
    logs = {file.name: file.read_text() for file in (project.parent / "logs").iterdir()}
    return {name: re.sub(r"# Generated by Terragrunt\. Sig: \w+ ", "", text).strip() for name, text in logs.items()}
