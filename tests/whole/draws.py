"""Random projects that try to reach a real service, and what `real=` allows each to reach.

A project has flags and defaults. Each of its cases has arguments, a way to get a workspace, and some actors. Each actor
aims at a listener of its own.
"""

import contextlib
import json
import random
from dataclasses import dataclass

from tests.offline.account import connecting, listening, provisioned

# What `real=` must name for each actor, and its configuration.
ACTORS = {
    "http": ("http", lambda at: f'data "http" "it" {{ url = "{at.url}" }}'),
    "consul": (
        "consul",
        lambda at: f'provider "consul" {{ address = "127.0.0.1:{at.port}" }}\ndata "consul_datacenters" "it" {{}}',
    ),
    "certificate": ("tls", lambda at: f'data "tls_certificate" "it" {{ url = "https://127.0.0.1:{at.port}" }}'),
    "remote state": (
        "backends",
        lambda at: (
            'data "terraform_remote_state" "it" {\nbackend = "http"\n'
            f'config = {{ address = "{at.url}", retry_max = 0 }}\n}}'
        ),
    ),
    "provisioner": ("programs", lambda at: provisioned(f"{connecting(at.port)}; true")),
    "last provisioner": ("programs", lambda at: provisioned(f"{connecting(at.port)}; true", "when = destroy", "last")),
    "external": (
        "programs",
        lambda at: f'data "external" "it" {{ program = ["sh", "-c", "{connecting(at.port)}; echo {{}}"] }}',
    ),
}
WAYS = {
    "workspace": "tf.workspace(stack, **given).apply()",
    "shared": "tf.shared(stack, stack, **given)",
    "twin": "tf.workspace(stack, **given).twin().apply()",
    "state server": "tf.workspace(stack, backend=tf.state_server(), **given).apply()",
    "logged": "tf.workspace(stack, env={'TF_LOG': 'error'}, **given).apply()",
    "test file": "tf.workspace(stack, files={'it.tftest.hcl': 'run \"it\" {}'}, **given).test()",
    "terragrunt": "tf.terragrunt(stack, **given).apply()",
    "own harness": "with Harness() as own: own.workspace(stack, **given).apply()",
    "kept for exec and sweep": "with Harness(keep='always') as own: own.workspace(stack, **given).plan()",
    "needed by the defaults": "tf.workspace(stack, **given).apply()",
}
_MOCKS = ["all", "aws", "amazon", "http", "consul", "random", "time_sleep"]
_LOCAL_MOCKS = {"random", "time_sleep"}
_REALS = ["http", "consul", "tls", "programs", "backends"]


@dataclass
class Case:
    way: str
    # The run's, the outer and the inner defaults', and the workspace's.
    levels: list[dict]
    listeners: dict

    def may_reach(self, actor):
        if all(set(level.get("mock", ())) <= _LOCAL_MOCKS for level in self.levels):
            return True
        name, allowed = ACTORS[actor][0], False
        for level in self.levels:
            mocks = level.get("mock", ())
            if name in mocks or level.get("real") == []:
                allowed = False
            elif name in level.get("real", ()):
                allowed = True
            elif "all" in mocks and name in ("http", "consul", "tls"):
                allowed = False
        return allowed


def _level(rng, mocks, with_real):
    level = {"mock": rng.sample(mocks, rng.choice([0, 1, 1]))} if rng.random() < 0.7 else {}
    if with_real and rng.random() < 0.4:
        level["real"] = [name for name in rng.sample(_REALS, rng.randrange(4)) if name not in level.get("mock", ())]
    return level


def play(project, seed, ways, *, with_real=True):
    """Run a case for each way. Returns the cases, whose listeners have counted their connections."""
    rng = random.Random(seed)
    run, outer, inner = (_level(rng, _MOCKS, with_real) for _ in range(3))
    run = {key: names for key, names in run.items() if names}
    cases, tests, needed = [], [], []
    with contextlib.ExitStack() as stack:
        for number, way in enumerate(ways):
            actors = rng.sample(sorted(ACTORS), rng.choice([1, 1, 2]))
            own = _level(rng, ["all", "random", *sorted({"http", "consul"} & set(actors))], with_real)
            listeners = {actor: stack.enter_context(listening()) for actor in actors}
            cases.append(Case(way, [run, outer, inner, own], listeners))
            parts = ['resource "random_pet" "it" {}', *(ACTORS[actor][1](at) for actor, at in listeners.items())]
            project.write({f"stack{number}/main.tf": "\n".join(parts)})
            if way == "terragrunt":
                project.write({f"stack{number}/terragrunt.hcl": ""})
            body = (
                f"    stack, given = 'stack{number}', {own!r}\n    with suppress(HarnessError):\n        {WAYS[way]}\n"
            )
            if way == "needed by the defaults":
                needed.append(f"base{number}")
                tests.append(f"@pytest.fixture(scope='session')\ndef base{number}(tf):\n{body}")
            else:
                tests.append(f"def test_{number}(tf):\n{body}")
        imports = "from contextlib import suppress\nimport pytest\nfrom pytest_tfharness import Harness, HarnessError\n"
        defaults = "@pytest.fixture(scope='session')\ndef tf_defaults({}):\n    return {!r}\n"
        tests += [defaults.format(", ".join(needed), inner), "def test_defaults(tf): pass"]
        project.write({"conftest.py": imports + defaults.format("", outer), "test_it.py": imports + "\n".join(tests)})
        result = project.pytest(*(f"--tfh-{key}={name}" for key, names in run.items() for name in names))
        assert " passed" in result.stdout.splitlines()[-1], result.stdout
        assert "FAILED" not in result.stdout, result.stdout
        for kept in json.loads(project.tfharness("list", "--json").stdout):
            project.tfharness("exec", kept["id"], "--", "apply", "-auto-approve")
        project.tfharness("sweep", "--yes")
    return cases


def trespasses(cases):
    return [
        f"{actor} of a {case.way} under {case.levels}"
        for case in cases
        for actor, listener in case.listeners.items()
        if listener.connections and not case.may_reach(actor)
    ]


def hindered(cases):
    """Those that had leave, were alone in their stack, and still did not connect."""
    return [
        f"{actor} of a {case.way} under {case.levels}"
        for case in cases
        for actor, listener in case.listeners.items()
        if len(case.listeners) == 1 and case.may_reach(actor) and not listener.connections
        # Terragrunt is a program, and would share the network that the engine gets for a backend.
        if (actor, case.way) != ("remote state", "terragrunt")
    ]
