"""A seeded repository of modules with tests of every style, seeded edits to it, and what each test is built to read."""

import random
import subprocess
from dataclasses import dataclass, field

from tests.config.folders import call, write

STYLES = (
    *("literal", "path", "cases", "fixture", "helper", "shared", "hcl", "var_files", "registry", "upgrade"),
    *("unit", "tftest", "opens", "computed"),
)
_HELPERS = 'def value_of(tf, name):\n    return applied(tf.workspace(f"modules/{name}"))\n'
_APPLIED = 'def applied(ws):\n    ws.apply()\n    return ws.outputs["value"]\n'
_HEADER = """import os
from pathlib import Path
import pytest
from steps import applied
ROOT = Path(__file__).parents[1]
"""


def git(folder, *args):
    who = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *who, *args], cwd=folder, check=True, capture_output=True)


@dataclass
class Repository:
    """A module's output joins its own word, its file's and those of the modules that it calls. Each test pins one."""

    files: dict = field(default_factory=dict)
    links: dict = field(default_factory=dict)
    values: dict = field(default_factory=dict)
    # The files that each module's output is made from, and that each test's result is, by the start of its id.
    sources: dict = field(default_factory=dict)
    tests: dict = field(default_factory=dict)
    # The tests whose stack is known only when they run.
    unknowable: set = field(default_factory=set)

    def write(self, folder):
        write(folder, self.files)
        for name, target in self.links.items():
            (folder / name).symlink_to(target)
        for args in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "base"], ["tag", "base"]):
            git(folder, *args)

    def reading(self, names):
        return {test for test, sources in self.tests.items() if sources & set(names)}


def draw(seed, modules=20, styles=STYLES):
    dice, repository = random.Random(seed), Repository()
    repository.files.update({"README.md": "WORD", "steps.py": _APPLIED, "conftest.py": "import pytest\n"})
    repository.files.update({"helpers.py": f"from steps import applied\n{_HELPERS}", "data/other.txt": "other"})
    repository.files["pytest.ini"] = "[pytest]\npythonpath = .\ntfh_tftest = true\naddopts = -p no:cacheprovider\n"
    repository.files["live/root.hcl"] = 'inputs = { word = "WORD" }\n'
    names = [f"m{number:02}" for number in range(modules)]
    for at, name in enumerate(names):
        _add_module(repository, name, dice.sample(names[:at], min(at, dice.choice([0, 0, 1, 1, 2]))), dice)
    for at, name in enumerate(dice.sample(names, modules)):
        _add_test(repository, name, styles[at % len(styles)], dice.choice(names))
    return repository


def _add_module(repository, name, called, dice):
    folder, parts, values = f"modules/{name}", ['"WORD"', "var.word"], ["WORD", "{word}"]
    sources = {f"{folder}/main.tf", f"{folder}/override.tf", f"{folder}/variables.tf"}
    if kind := dice.choice(["", "own", "common", "linked"]):
        data = f"{folder}/text.md" if kind == "own" else f"data/{name}.txt"
        repository.files[data], path = "WORD", f"../../{data}"
        if kind == "linked":
            repository.links[f"{folder}/link.txt"], path = path, "link.txt"
            sources.add(f"{folder}/link.txt")
        parts.append(f'file("${{path.module}}/{path}")')
        values.append("WORD")
        sources.add(data)
    for other in called:
        parts.append(f"module.{other}.value")
        values.append(repository.values[other].format(word="WORD"))
        sources |= repository.sources[other]
    calls = "".join(call(f"../{other}", other) for other in called)
    resource = f'resource "terraform_data" "it" {{ input = join("-", [{", ".join(parts)}]) }}\n'
    repository.files[f"{folder}/main.tf"] = f'{calls}{resource}output "value" {{ value = terraform_data.it.output }}\n'
    repository.files[f"{folder}/variables.tf"] = 'variable "word" { default = "WORD" }\n'
    repository.files[f"{folder}/README.md"] = "WORD"
    repository.values[name], repository.sources[name] = "-".join(values), sources


def _add_test(repository, name, style, other):
    files, folder, path = repository.files, f"modules/{name}", f"tests/test_{name}.py"
    value, sources = repository.values[name].format(word="WORD"), set(repository.sources[name])
    inline = 'module "m" {{ source = "{}" }}\\noutput "value" {{ value = module.m.value }}'
    before, parameters, got = "", "tf", f'applied(tf.workspace("{folder}"))'
    if style == "tftest":
        path = f"{folder}/tests/it.tftest.hcl"
        files[path] = f'run "it" {{\nassert {{\ncondition = output.value == "{value}"\nerror_message = "no"\n}}\n}}\n'
        repository.tests[path] = {*sources, path}
        return
    if style == "path":
        got = f'applied(tf.workspace(ROOT / "modules" / "{name}"))'
    elif style == "cases":
        before, parameters = f'@pytest.mark.parametrize("name", ["{name}"])\n', "tf, name"
        got = 'applied(tf.workspace(f"modules/{name}"))'
    elif style == "fixture":
        files["conftest.py"] += f'@pytest.fixture\ndef {name}(tf):\n    return tf.workspace("{folder}")\n'
        parameters, got = name, f"applied({name})"
    elif style == "helper":
        before, got = "from helpers import value_of\n", f'value_of(tf, "{name}")'
        sources.add("helpers.py")
    elif style == "shared":
        got = f'tf.shared("{name}", "{folder}").outputs["value"]'
    elif style == "hcl":
        got = f"applied(tf.workspace(hcl='{inline}'.format(ROOT / '{folder}')))"
    elif style == "var_files":
        files[f"data/{name}.tfvars"] = 'word = "WORD"\n'
        got = f'applied(tf.workspace("{folder}", var_files="data/{name}.tfvars"))'
        sources.add(f"data/{name}.tfvars")
    elif style == "registry":
        hcl = inline.format(f"acme/all/null//{folder}")
        got = f"applied(tf.workspace(hcl='{hcl}', module_sources={{'acme/all/null': ROOT}}))"
    elif style == "upgrade":
        got = f'(ws := tf.workspace("modules/{other}"), ws.use_source("{folder}"), applied(ws))[-1]'
        sources |= repository.sources[other]
    elif style == "unit":
        include = 'include "root" { path = find_in_parent_folders("root.hcl") }'
        files[f"live/{name}/terragrunt.hcl"] = f'{include}\nterraform {{ source = "../..//{folder}" }}\n'
        got = f'applied(tf.terragrunt("live/{name}"))'
        sources |= {"live/root.hcl", f"live/{name}/terragrunt.hcl"}
    elif style == "opens":
        files[f"docs/{name}.md"] = value
        got = f'{got} == (ROOT / "docs/{name}.md").read_text() and "{value}"'
        sources.add(f"docs/{name}.md")
    elif style == "computed":
        got = f'applied(tf.workspace(os.environ.get("STACK", "{folder}")))'
        repository.unknowable.add(path)
    files[path] = f'{_HEADER}{before}def test_it({parameters}):\n    assert ({got}) == "{value}"\n'
    repository.tests[path] = {*sources, path, "steps.py"}


def edit(repository, folder, seed):
    """Undo the last edits, make one to three, and give the files' names. Each is unstaged, staged or committed."""
    dice, edited = random.Random(seed), []
    git(folder, "reset", "-q", "--hard", "base")
    git(folder, "clean", "-qfd")
    # What pytest must import is only ever rewritten, so that collection goes on.
    names = [name for name, text in repository.files.items() if "WORD" in text or name == "helpers.py"]
    for name in dice.sample([*names, *repository.links], dice.randint(1, 3)):
        path, how = folder / name, dice.choice(["rewrite", "rewrite", "delete", "rename", "override"])
        if name in repository.links:
            path.unlink()
            path.symlink_to("../../data/other.txt")
        elif name == "helpers.py":
            path.write_text(path.read_text().replace("return applied", "return 2 * applied"))
        elif how == "override" and name.endswith(".tf"):
            name = f"{name.rpartition('/')[0]}/override.tf"
            (folder / name).write_text('output "value" { value = "overridden" }\n')
        elif how in ("delete", "rename") and not name.endswith((".py", ".tftest.hcl")):
            path.unlink() if how == "delete" else path.rename(f"{path}.md")
        else:
            path.write_text(path.read_text().replace("WORD", "edited", 1))
        edited.append(name)
        for args in [["add", "-A"], ["commit", "--allow-empty", "-qm", "edit"]][: dice.randint(0, 2)]:
            git(folder, *args)
    return edited
