"""`ws.stub_inputs`. No engine shows a module's variables, and a resource that held them would be in the test's plans.

So they are worked out when the test asks, by a plan of a scratch copy in which the stub has such a resource.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NoReturn

from msgspec import structs

from pytest_tfharness.config import hcl
from pytest_tfharness.config.overrides import restore
from pytest_tfharness.config.syntax import Block, InvalidSyntax, Span, quote
from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.environment import without_cli_args
from pytest_tfharness.features.stubs.calls import Site, edit_call, find_site, write
from pytest_tfharness.features.stubs.stub import Key, Stub, steps_of
from pytest_tfharness.features.stubs.stub_module import inputs_of, repetition, require_fitting_key, variables_text
from pytest_tfharness.features.stubs.stubbing import Evaluation, Stubbing, has_ephemeral_values
from pytest_tfharness.model import secrets
from pytest_tfharness.model.addresses import with_key, without_keys
from pytest_tfharness.model.engine import is_tofu
from pytest_tfharness.model.errors import MissingKey, UsageError, suggest
from pytest_tfharness.model.plan import Plan, checked
from pytest_tfharness.model.state import edited_state
from pytest_tfharness.workspace.creation import create_scratch
from pytest_tfharness.workspace.planning import Planner
from pytest_tfharness.workspace.runner import Runner
from pytest_tfharness.workspace.scope import tear_down
from pytest_tfharness.workspace.spec import WorkspaceSpec
from pytest_tfharness.workspace.working_copy import WorkingCopy

_PROBE = "terraform_data.inputs"
# The keys of the calls on the way to an instance, its own last.
Keys = tuple[Key, ...]


class Inputs(dict[str, Any]):
    """One instance's. It shows no secret, and a wrong name suggests the nearest."""

    def __init__(self, address: str, given: Mapping[str, Any], sensitive: frozenset[str]) -> None:
        super().__init__(given)
        self._address = address
        self._sensitive = sensitive

    def __missing__(self, name: str) -> NoReturn:
        raise MissingKey(secrets.mask(f'{self._address} was given no "{name}".{suggest(str(name), self)}'))

    def __repr__(self) -> str:
        return secrets.masked_repr(self, self._sensitive)


def stub_inputs(runner: Runner, spec: WorkspaceSpec, address: str) -> Any:
    wanted = [key for _, key in steps_of(address, "stub_inputs()")]
    stubbing, stub = _stub_at(runner, without_keys(address))
    last = _last_evaluation(runner, stubbing)
    state = last.state if last and last.state is not None else runner.read_state()
    scratch = create_scratch(runner, spec, edited_state(state))
    scratch.under_test = False
    try:
        if last:
            restore(last.files, scratch.copy.staged.tree)
        if not isinstance(site := find_site(scratch.copy, stub, runner.name), Site):
            raise UsageError(f'the last plan or apply of stack "{runner.name}" had no call "{stub.address}".')
        for number, (call, key) in enumerate(zip(site.calls, wanted, strict=True), 1):
            require_fitting_key(call, ".".join(stub.address.split(".")[: 2 * number]), key, "stub_inputs()")
        _add_probe(scratch.copy, stub, site)
        plan = _plan(runner, scratch, last, _target(site.calls))
        found = dict(_instances(plan, stub, scratch.copy, runner.copy))
        runner.state.secrets.learn_from(scratch.state.secrets)
    finally:
        tear_down(runner.state.session, [scratch], failed=False)
    return _nested(found, site.calls, wanted, "")


def _stub_at(runner: Runner, address: str) -> tuple[Stubbing, Stub]:
    stubs = {stub.address: (hook, stub) for hook in runner.hooks if isinstance(hook, Stubbing) for stub in hook.stubs}
    if address not in stubs:
        raise UsageError(f'stack "{runner.name}" has no stub for "{address}" in stubs=.{suggest(address, stubs)}')
    return stubs[address]


def _last_evaluation(runner: Runner, stubbing: Stubbing) -> Evaluation | None:
    """None for a shared stack, which is as its one apply left it."""
    engine = runner.copy.engine
    runner.state.require_open()
    runner.state.catch_up()
    if not is_tofu(engine) and engine.version < "1.4":
        raise UsageError(f"stub_inputs() needs Terraform 1.4 or later, for terraform_data. This is {engine.version}.")
    if runner.state.commands:
        raise UsageError("stub_inputs() cannot be called while a command is running. Wait for it first.")
    if not stubbing.last and runner.read_only:
        return None
    if not stubbing.last or stubbing.last.source != stubbing.source:
        since = " since use_source()" if stubbing.last else ""
        raise UsageError(
            f'stub_inputs() needs a plan or an apply, and stack "{runner.name}" has had none{since}.'
            " Call plan() or apply() first."
        )
    return stubbing.last


def _add_probe(copy: WorkingCopy, stub: Stub, site: Site) -> None:
    call, configuration = site.calls[-1], copy.configuration()
    names = inputs_of(call)
    given = ", ".join(f"{quote(name)} = var.{name}" for name in names)
    probe = f'resource "terraform_data" "inputs" {{\n  input = {{{given}}}\n}}\n'
    write(copy, site.folder / "variables.tf", (variables_text(stub, call, ephemeral=False) + probe).encode())

    def edits(block: Block, data: bytes) -> Iterator[tuple[Span, bytes]]:
        for found in (block.attributes[name] for name in names if name in block.attributes):
            text = json.dumps(_lasting(found.value)) if found.is_json else f"ephemeralasnull({found.text}\n)"
            yield found.span, text.encode()

    blocks = (block for module in configuration.modules for block in module.blocks if block.type == "ephemeral")
    declared = any(found.ephemeral for found in configuration.variables.values())
    if has_ephemeral_values(copy.engine) and (declared or any(blocks) or "applying" in configuration.words):
        edit_call(copy, site.caller, stub.names[-1], edits)


def _lasting(value: object) -> object:
    """A value in the JSON syntax, with null for whatever is ephemeral in it."""
    if isinstance(value, dict):
        return {key: _lasting(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_lasting, value))
    if not isinstance(value, str) or "{" not in value:
        return value
    if value.startswith("${") and value.endswith("}"):
        with swallowed(InvalidSyntax):
            hcl.parse(f"x = ({value[2:-1]}\n)\n".encode())
            return f"${{ephemeralasnull({value[2:-1]}\n)}}"
    return f'${{ephemeralasnull(trimsuffix(<<TFHARNESS\n{value}\nTFHARNESS\n, "\\n"))}}'


def _target(calls: Sequence[Block]) -> str:
    """The call, or the first on its way that has instances: only at its end can a target leave a key out."""
    length = next((number for number, call in enumerate(calls, 1) if repetition(call)), len(calls))
    return ".".join(f"module.{call.labels[0]}" for call in calls[:length])


def _plan(runner: Runner, scratch: Runner, last: Evaluation | None, target: str) -> Plan:
    planner, flags = Planner(scratch), [f"-target={target}"]
    planned = last and not last.applied and (last.command.spec.planned_by or last.command.spec)
    if planned:
        flags += [f"-{flag}={value}" for flag, value in planned.own_flags if flag in ("replace", "refresh")]
    else:
        flags.append("-refresh=false")
    if last:
        # The test may have changed them since.
        scratch.variables.replace({})
        scratch.variables.files = []
    saved = planner.prepare(flags, None, None)
    context = replace(saved.command.context, env=without_cli_args(saved.command.context.env))
    if last:
        then, folder = last.command.context, runner.state.folder
        context = replace(
            context,
            var_files=[str(folder / name) for name in then.var_files],
            remote_states={key: str(folder / name) for key, name in then.remote_states.items()},
            overrides=then.overrides if planned else (),
        )
    finished = scratch.start(structs.replace(saved.command, context=context), internal=True).finish()
    if finished.error:
        finished.error.add_note("That was the plan with which stub_inputs() works out what the call was given.")
    return checked(planner.read(saved, finished))


def _instances(plan: Plan, stub: Stub, scratch: WorkingCopy, original: WorkingCopy) -> Iterator[tuple[Keys, Inputs]]:
    trees = [(spell(scratch.staged.tree), spell(original.staged.tree)) for spell in (os.path.realpath, str)]

    def as_in_the_original(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: as_in_the_original(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(as_in_the_original, value))
        for ours, theirs in trees if isinstance(value, str) else ():
            value = value.replace(ours, theirs)
        return value

    marks = {entry["address"]: entry["change"].get("after_sensitive") for entry in plan.raw.get("resource_changes", ())}
    sensitive = frozenset(
        name
        for address, mark in marks.items()
        if without_keys(address) == f"{stub.address}.{_PROBE}" and isinstance(mark.get("input"), dict)
        for name, marked in mark["input"].items()
        if marked is True
    )
    for change in (plan[address] for address in plan if without_keys(address) == f"{stub.address}.{_PROBE}"):
        keys = tuple(key for _, key in steps_of(change.module, "stub_inputs()"))
        yield keys, Inputs(change.module, as_in_the_original(change.after["input"]), sensitive)


def _nested(found: Mapping[Keys, Inputs], calls: Sequence[Block], wanted: Sequence[Key], prefix: str) -> Any:
    """As the engine has a call: a list for `count` and a dict for `for_each`, unless the address picks an instance."""
    if not calls:
        return found[()]
    address, kind = f"{prefix}module.{calls[0].labels[0]}", repetition(calls[0])
    keys = list(dict.fromkeys(keys[0] for keys in found))

    def below(key: Key) -> Any:
        inner = {keys[1:]: inputs for keys, inputs in found.items() if keys[0] == key}
        return _nested(inner, calls[1:], wanted[1:], f"{with_key(address, key)}.")

    if wanted[0] is not None and wanted[0] not in keys:
        missing, known = with_key(address, wanted[0]), [with_key(address, key) for key in keys]
        raise UsageError(
            secrets.mask(f"the stub had no instance at {missing} in the last plan or apply.{suggest(missing, known)}")
        )
    if wanted[0] is not None or not kind:
        return below(wanted[0])
    if kind == "for_each":
        return {key: below(key) for key in keys}
    return [below(index) for index in range(max((key + 1 for key in keys if isinstance(key, int)), default=0))]
