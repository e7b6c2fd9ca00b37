"""Random stacks in random repositories do in their copies what they do in `cp -a`, and leave the original alone."""

import itertools
import json
import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from pytest_tfharness.engine.home import Home
from pytest_tfharness.staging import spares
from pytest_tfharness.staging.listing import Size
from pytest_tfharness.staging.making import stage
from pytest_tfharness.staging.reach import given_texts
from pytest_tfharness.staging.spares import recycle
from pytest_tfharness.staging.widening import widen
from tests.config.folders import call, run, write
from tests.relay.rig import binary_of
from tests.staging.projects import RUNS, commit, let_settle, output, shell, survey

FOLDERS = ["src", "src/lib", "My Docs", "node_modules/x", ".venv", "envs/é"]
FILES = st.builds("{}/{}".format, st.sampled_from(FOLDERS), st.sampled_from(["a.txt", "b.py", ".hidden"]))
LITERAL_ROUTES = ["literal", "module", "link"]
ROUTES = [*LITERAL_ROUTES, "local", "dirname", "variable", "format"]
NATIVE_ACTIONS = ["file", "fileset", "archive", "local_file"]
PROVIDERS = ["archive", "external", "local"]
COMMANDS = {
    "append": 'echo more >> "$P"',
    "delete": 'rm -f "$P"',
    "delete folder": 'rm -rf "$(dirname "$P")"',
    "chmod": 'chmod 700 "$P"',
    "copy": 'cp -r "$(dirname "$P")" ./package; find package | sort',
    "git": 'cd "$(git rev-parse --show-toplevel)"; git rm -qrf src; git tag -d v1 > /dev/null',
}
# Run before anything is written, when times are still those of the original.
READ = 'git describe --dirty; git status --short -uno; cd "$(dirname "$P")"; tar --sort=name -cf - . | cksum'


@st.composite
def projects(draw):
    """Half of the stacks use only what a confined stack may."""
    is_plain = draw(st.booleans())
    files = draw(
        st.dictionaries(
            FILES, st.tuples(st.text("ab", max_size=4), st.sampled_from([0o644, 0o755, 0o600])), min_size=2, max_size=8
        )
    )
    action = st.sampled_from(NATIVE_ACTIONS if is_plain else [*NATIVE_ACTIONS, *COMMANDS, "read"])
    step = st.tuples(action, st.sampled_from(LITERAL_ROUTES if is_plain else ROUTES), st.sampled_from(sorted(files)))
    return {
        "files": files,
        "stack": draw(st.sampled_from([".", "infra", "envs/dev"])),
        "absolute_link": draw(st.booleans()),
        "steps": draw(st.lists(step, min_size=5, max_size=10)),
    }


def path_by(route, stack, target):
    up = os.path.relpath(".", stack)
    depth = up.count("..")
    return {
        "literal": f'"{up}/{target}"',
        "module": f'"${{path.module}}/{up}/{target}"',
        "link": f'"top/{target}"',
        "local": f'"${{local.top}}/{target}"',
        "dirname": f'"${{{"dirname(" * depth}abspath(path.root){")" * depth}}}/{target}"',
        "variable": f'"${{var.top}}/{target}"',
        "format": f'format("{up.replace("..", "%[1]s%[1]s")}/{target}%[2]s", ".", "")',
    }[route]


def configuration(stack, steps):
    """Reads come first, and writes one after another, so that no outcome depends on a race."""
    text, previous = 'variable "top" {}\n' + call("./inner"), "terraform_data.reads"
    # The engine calls a function again in the apply.
    reads = [f"local.s{number}" for number, (action, _, _) in enumerate(steps) if action in ("file", "fileset")]
    text += f'resource "terraform_data" "reads" {{ input = [{", ".join(reads)}] }}\n'
    if any(route == "local" for _, route, _ in steps):
        text += f'locals {{ top = "${{path.module}}/{os.path.relpath(".", stack)}" }}\n'
    for number, (action, route, target) in enumerate(steps):
        name, path, folder = f"s{number}", path_by(route, stack, target), path_by(route, stack, os.path.dirname(target))
        if action == "file":
            text += f"locals {{ {name} = fileexists({path}) }}\n" + output(name, f"local.{name}")
        elif action == "fileset":
            text += f'locals {{ {name} = fileset({folder}, "**/*.py") }}\n' + output(name, f"local.{name}")
        elif action == "archive":
            text += f'data "archive_file" "{name}" {{\ntype = "zip"\nsource_dir = {folder}\n'
            text += f'output_path = "{name}.zip"\n}}\n'
            text += output(name, f"data.archive_file.{name}.output_sha256")
        elif action == "read":
            script = json.dumps(f'P=$0; printf \'{{"o": "%s"}}\' "$( ({READ}) | tr "\\n" " ")"')
            text += f'data "external" "{name}" {{ program = ["sh", "-c", {script}, {path}] }}\n'
            text += output(name, f"data.external.{name}.result.o")
        elif action == "local_file":
            text += f'resource "local_file" "{name}" {{\nfilename = {path}\ncontent = "new"\n'
            text += f"depends_on = [{previous}]\n}}\n"
            previous = f"local_file.{name}"
        else:
            command = json.dumps(f"({COMMANDS[action]}) > {name}.out 2> /dev/null || true")
            text += f'resource "terraform_data" "{name}" {{\ndepends_on = [{previous}]\nprovisioner "local-exec" {{\n'
            text += f"command = {command}\nenvironment = {{ P = {path} }}\n}}\n}}\n"
            previous = f"terraform_data.{name}"
    return text


def make_repository(top, project):
    stack = project["stack"]
    write(top / stack, {"main.tf": configuration(stack, project["steps"]), "inner/main.tf": output("o", 1)})
    for name, (content, mode) in project["files"].items():
        (write(top, {name: content}) / name).chmod(mode)
    if any(route == "link" for _, route, _ in project["steps"]):
        (top / stack / "top").symlink_to(top if project["absolute_link"] else os.path.relpath(".", stack))
    return commit(top)


@pytest.fixture(scope="module")
def cli_config(tmp_path_factory):
    """With overrides, the engine does not hash each provider for every command."""
    overrides = "".join(f'"hashicorp/{name}" = "{Path(binary_of(name)).parent}"\n' for name in PROVIDERS)
    text = f"provider_installation {{\ndev_overrides {{\n{overrides}}}\n}}\n"
    return str(write(tmp_path_factory.mktemp("cli"), {"cli.tfrc": text}) / "cli.tfrc")


def outcome(engine, cli_config, root, project, variables):
    """The outputs, what the commands printed, and what became of each file that a step names."""
    run(engine, root, "get")
    run(engine, root, "apply", "-auto-approve", f"-var=top={variables['top']}", TF_CLI_CONFIG_FILE=cli_config)
    outputs = json.loads((root / "terraform.tfstate").read_text())["outputs"]
    top = root / os.path.relpath(".", project["stack"])
    written = [top / target for action, _, target in project["steps"] if action not in ("fileset", "archive")]
    paths = itertools.chain(written, sorted(root.glob("*.out")))
    return outputs, [path.exists() and (path.read_text(), path.stat().st_mode) for path in paths]


@settings(
    max_examples=int(os.environ.get("STAGING_EXAMPLES", 6)),
    phases=[Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
@given(project=projects())
@pytest.mark.slow
def test_a_copy_behaves_as_cp_would(engine_path, cli_config, tmp_path, monkeypatch, project):
    monkeypatch.setattr(spares, "_WORTH_KEEPING", Size(0, 0))
    folder = Path(tempfile.mkdtemp(dir=tmp_path))
    top, stack, home = folder / "theirs/repo", project["stack"], Home(folder / "runs", folder / "cache")
    # An absolute link would lead a plain copy back to the original, so the plain engine runs where that was.
    make_repository(top, project)
    shell(folder, "mv theirs saved; cp -a saved theirs; git -C theirs/repo status")
    uses_variable = any(route == "variable" for _, route, _ in project["steps"])
    variables = {"top": os.path.relpath(".", stack) if uses_variable else "unused"}
    expected = outcome(engine_path, cli_config, top / stack, project, variables)
    shell(folder, "rm -rf theirs; mv saved theirs")
    before = survey(top)

    used = stage(top / stack, home.runs / "used", tofu=False, home=home)
    shell(used.root, "echo broken >> main.tf; touch left.out")
    recycle(used.tree, home)
    staged = stage(top / stack, home.runs / "tree", tofu=engine_path.name == "tofu", home=home)
    staged = widen(staged, given_texts(variables))
    assert outcome(engine_path, cli_config, staged.root, project, variables) == expected
    assert survey(top) == before


PATHS = st.lists(st.sampled_from("abc"), min_size=1, max_size=3).map("/".join)
EDITS = [
    *("mkdir -p {0}", "mkdir -p {0}; echo {1} > {0}/a", "echo {1} >> {0}", "rm -rf {0}", "mv -T {0} {1}"),
    *("chmod 750 {0}", "touch -hd 2001-01-01 {0}", "ln -T {0} {1}", "ln -sT {0} {1}", "ln -sT ../{0} {1}"),
]
SCRIPTS = st.lists(st.builds(str.format, st.sampled_from(EDITS), PATHS, PATHS), max_size=12).map("\n".join)


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(rounds=st.lists(st.tuples(SCRIPTS, SCRIPTS), min_size=2, max_size=3))
@pytest.mark.slow
def test_a_reused_copy_is_exact_whatever_changed_on_either_side(tmp_path, monkeypatch, rounds):
    monkeypatch.setattr(spares, "_WORTH_KEEPING", Size(0, 0))
    folder = Path(tempfile.mkdtemp(dir=tmp_path))
    top, home = write(folder / "repo", {".git/HEAD": "", "s/main.tf": RUNS}), Home(folder / "runs", folder / "cache")
    for in_source, in_copy in rounds:
        shell(top, f"set +e\n{in_source}", check=False)
        let_settle()
        before = survey(top)
        staged = stage(top / "s", home.runs / "tree", tofu=False, home=home)
        assert survey(staged.root.parent) == before
        shell(staged.root.parent, f"set +e\n{in_copy}", check=False)
        recycle(staged.tree, home)
        assert survey(top) == before
