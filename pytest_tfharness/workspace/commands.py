"""The engine's commands, as a workspace offers them."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import time
import weakref
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pytest_tfharness.config.sensitive import learn_secrets
from pytest_tfharness.config.variables import given_by_flags
from pytest_tfharness.engine import arguments
from pytest_tfharness.engine.arguments import PlanOptions
from pytest_tfharness.engine.home import private_folder
from pytest_tfharness.model import secrets, values
from pytest_tfharness.model.errors import OutputUnavailable, UsageError
from pytest_tfharness.model.plan import Plan, pending
from pytest_tfharness.model.result import Result
from pytest_tfharness.operation import Finished, Operation
from pytest_tfharness.stacks.references import Ref, references, resolve
from pytest_tfharness.workspace import variables
from pytest_tfharness.workspace.assertions import compiled
from pytest_tfharness.workspace.directory import Directory, Order

Vars = Mapping[str, Any] | None
Strings = str | Iterable[str]
Timeout = float | str | None
_JSON = ("-input=false", "-json")


@dataclass(frozen=True)
class _Saved:
    """What applying a plan needs, beyond what the plan shows."""

    file: Path
    order: Order
    overlay: Mapping[str, Any]
    mocked: Sequence[Ref]


class Commands:
    """`vars=` on a command is laid over `Workspace.vars`. With `check=False` a failed command is returned."""

    def __init__(self, directory: Directory, vars: Vars, var_files: Sequence[Path], needs: Sequence[Self]) -> None:
        self.name = directory.name
        self._directory = directory
        self._var_files = var_files
        self._needs = needs
        self._plans: weakref.WeakKeyDictionary[Plan, _Saved] = weakref.WeakKeyDictionary()
        # The `vars=` of the last apply, which a destroy and the assertions take up again.
        self._overlay: Mapping[str, Any] = {}
        # Those of each plan that `run()` has saved, by its file.
        self._plan_overlays: dict[Path, Mapping[str, Any]] = {}
        self._resolved: dict[Ref, object] = {}
        self._read_only = False
        self.vars = variables.as_mapping(vars, "vars")

    @property
    def vars(self) -> dict[str, Any]:
        """The variables. A test may change them between commands."""
        return self._vars

    @vars.setter
    def vars(self, given: Mapping[str, Any]) -> None:
        self._vars = variables.Variables(variables.as_mapping(given, "vars"), lambda: self._directory.sensitive)

    def init(self, *, timeout: Timeout = None, check: bool = True, retry: Strings = (), attempts: int = 3) -> Result:
        """The other commands do this when it is needed."""
        self._require_writable("init")
        order = self._order(["init"], None, timeout, needs_values=False, init_only=True)
        return self._run(order, check, retry, attempts).result

    def validate(self, *, timeout: Timeout = None, check: bool = True) -> Result:
        return self._run(self._order(["validate", "-json"], None, timeout, needs_values=False), check).result

    def plan(
        self,
        *,
        vars: Vars = None,
        targets: Strings = (),
        replace: Strings = (),
        refresh_only: bool = False,
        refresh: bool = True,
        destroy: bool = False,
        parallelism: int | None = None,
        timeout: Timeout = None,
        check: bool = True,
        retry: Strings = (),
        attempts: int = 3,
    ) -> Plan:
        options = PlanOptions(targets, replace, refresh_only, refresh, parallelism, destroy)
        saved = self._planning(options, vars, timeout)
        return self._read_plan(saved, self._run(saved.order, check, retry, attempts), check)

    def _replan(self, failed: Order) -> Plan:
        """A plan with the variables of a command that failed."""
        saved = self._planning(PlanOptions(), None, failed.timeout, failed)
        return self._read_plan(saved, self._directory.run(saved.order), check=False)

    def _read_plan(self, saved: _Saved, finished: Finished, check: bool) -> Plan:
        raw: Mapping[str, Any] = {}
        error = finished.error
        # A plan that failed on a condition is saved too, and its check results say where.
        if saved.file.exists() and not finished.result.interrupted:
            args = ["show", "-json", str(saved.file)]
            shown = self._directory.run(dataclasses.replace(saved.order, args=args, internal=True))
            if shown.error and not error and check:
                raise shown.error
            raw, error = {} if shown.error else values.loads(shown.result.stdout), error or shown.error
        if saved.mocked:
            saved.file.unlink(missing_ok=True)
        plan = Plan(self.name, raw, finished.result, error)
        self._plans[plan] = saved
        return plan

    def apply(
        self,
        plan: Plan | None = None,
        *,
        vars: Vars = None,
        targets: Strings = (),
        replace: Strings = (),
        refresh_only: bool = False,
        refresh: bool = True,
        parallelism: int | None = None,
        timeout: Timeout = None,
        check: bool = True,
        retry: Strings = (),
        attempts: int = 3,
    ) -> Result:
        """`retry` lists regular expressions: a command whose errors all match one is run again."""
        if plan is not None and retry:
            raise UsageError("retry= cannot repeat a saved plan, which a failed apply makes stale.")
        order = self._applying(plan, PlanOptions(targets, replace, refresh_only, refresh, parallelism), vars, timeout)
        return self._run(order, check, retry, attempts).result

    def destroy(
        self,
        *,
        vars: Vars = None,
        targets: Strings = (),
        refresh: bool = True,
        parallelism: int | None = None,
        timeout: Timeout = None,
        check: bool = True,
        retry: Strings = (),
        attempts: int = 3,
    ) -> Result:
        """The engine's own destroy: unlike teardown, it honours `prevent_destroy`, and destroys imports."""
        order = self._destroying(PlanOptions(targets, refresh=refresh, parallelism=parallelism), vars, timeout)
        with self._checking_destroyed():
            return self._run(order, check, retry, attempts).result

    def run(self, *args: str | os.PathLike[str], timeout: Timeout = None, check: bool = True) -> Result:
        """Any other command, one argument a word. Those that take variables get the workspace's."""
        words = arguments.strings([os.fspath(a) if isinstance(a, os.PathLike) else a for a in args], "run()'s args")
        if not words or " " in words[0] or words[0].startswith("-chdir"):
            raise UsageError('run() takes a subcommand and its arguments, one word each: run("state", "list").')
        name = arguments.subcommand(words)
        if arguments.changes_state(words) or name in ("init", "get"):
            self._require_writable(name)
        narrowed = any(word.startswith(("-target", "-exclude", "-refresh-only")) for word in words)
        words = arguments.with_flags(words, ["-no-color"] if name else [])
        overlay = self._overlay_of(words)
        order = self._order(words, overlay, timeout, needs_values=name in arguments.TAKE_VARIABLES)
        destroys = name == "destroy" or "-destroy" in words
        order = dataclasses.replace(order, whole=not narrowed, destroys=destroys, taken=lambda: self._remember(overlay))
        return self._run(order, check).result

    def _overlay_of(self, words: Sequence[str]) -> Mapping[str, Any]:
        """A command's own `-var` counts as `vars=`, so that it is masked, and a destroy goes where the apply did."""
        if arguments.subcommand(words) not in arguments.TAKE_VARIABLES:
            return self._overlay
        self._directory.holding.require_open()
        flagged = given_by_flags(arguments.flag_values(words, "var", "var-file"), self._directory.configuration())
        saved = self._directory.root / words[-1]
        overlay = {**self._plan_overlays.get(saved, self._overlay), **flagged}
        for _, file in arguments.flag_values(words, "out"):
            self._plan_overlays[self._directory.root / file] = overlay
        return overlay

    def start_plan(
        self,
        *,
        vars: Vars = None,
        targets: Strings = (),
        replace: Strings = (),
        refresh_only: bool = False,
        refresh: bool = True,
        destroy: bool = False,
        parallelism: int | None = None,
        timeout: Timeout = None,
    ) -> Operation:
        options = PlanOptions(targets, replace, refresh_only, refresh, parallelism, destroy)
        order = self._planning(options, vars, timeout).order
        unsaved = [word for word in order.args if not word.startswith("-out=")]
        return self._directory.start(dataclasses.replace(order, args=unsaved))

    def start_apply(
        self,
        plan: Plan | None = None,
        *,
        vars: Vars = None,
        targets: Strings = (),
        replace: Strings = (),
        refresh_only: bool = False,
        refresh: bool = True,
        parallelism: int | None = None,
        timeout: Timeout = None,
    ) -> Operation:
        options = PlanOptions(targets, replace, refresh_only, refresh, parallelism)
        return self._directory.start(self._applying(plan, options, vars, timeout))

    def start_destroy(
        self,
        *,
        vars: Vars = None,
        targets: Strings = (),
        refresh: bool = True,
        parallelism: int | None = None,
        timeout: Timeout = None,
    ) -> Operation:
        options = PlanOptions(targets, refresh=refresh, parallelism=parallelism)
        return self._directory.start(self._destroying(options, vars, timeout))

    def _checking_destroyed(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def _planning(self, options: PlanOptions, vars: Vars, timeout: Timeout, like: Order | None = None) -> _Saved:
        holding = self._directory.holding
        holding.require_open()
        file = private_folder(holding.folder / "plans") / f"{next(holding.numbers)}.tfharness-plan"
        # Several processes may plan a shared stack at once, and none of them writes to its state.
        args = ["plan", *_JSON, f"-out={file}", *options.flags(), *["-lock=false"] * self._read_only]
        mocked: list[Ref] = []
        if like:
            return _Saved(file, Order(args, like.var_files, timeout, internal=True), {}, mocked)
        order = self._order(args, vars, timeout, mocked=mocked, whole=options.whole, destroys=options.destroy)
        return _Saved(file, order, dict(vars or {}), mocked)

    def _applying(self, plan: Plan | None, options: PlanOptions, vars: Vars, timeout: Timeout) -> Order:
        self._require_writable("apply")
        if plan is None:
            args = ["apply", "-auto-approve", *_JSON, *options.flags()]
            order = self._order(args, vars, timeout, whole=options.whole)
            return dataclasses.replace(order, taken=lambda: self._remember(vars))
        if not isinstance(plan, Plan) or plan not in self._plans:
            raise UsageError(f'apply() takes a plan that this workspace, "{self.name}", made; not {plan!r}.')
        saved, flags = self._plans[plan], PlanOptions(parallelism=options.parallelism).flags()
        if vars or options.flags() != flags:
            raise UsageError("a saved plan has its variables and targets fixed. Give them to plan() instead.")
        if saved.mocked:
            raise UsageError(
                f'this plan for "{self.name}" was made with a mock for {saved.mocked[0]!r}, so it cannot be applied.'
                "\n  Apply that stack first, as tf.apply_all() does."
            )
        return dataclasses.replace(
            saved.order,
            args=["apply", *_JSON, *flags, str(saved.file)],
            timeout=timeout,
            imports=[change.address for change in pending(plan) if change.importing],
            taken=lambda: self._remember(saved.overlay),
        )

    def _destroying(self, options: PlanOptions, vars: Vars, timeout: Timeout) -> Order:
        self._require_writable("destroy")
        args = ["destroy", "-auto-approve", *_JSON, *options.flags()]
        overlay = {**self._overlay, **variables.as_mapping(vars, "vars")}
        return self._order(args, overlay, timeout, whole=options.whole, destroys=True)

    def _remember(self, overlay: Vars) -> None:
        self._overlay = dict(overlay or {})

    def _order(
        self,
        args: Sequence[str],
        overlay: Vars,
        timeout: Timeout,
        *,
        needs_values: bool = True,
        mocked: list[Ref] | None = None,
        **details: Any,
    ) -> Order:
        def leaf(value: object) -> object:
            if not isinstance(value, Ref):
                return value
            try:
                found = resolve(value, self.name, mocked)
            except OutputUnavailable:
                # A stack must stay destroyable when the one that fed it has gone.
                if details.get("destroys") and value in self._resolved:
                    return self._resolved[value]
                raise
            if value not in (mocked or ()):
                self._resolved[value] = found
            return found

        directory, folder = self._directory, self._directory.holding.folder
        directory.holding.require_open()
        configuration = directory.configuration()
        given = {**self.vars, **variables.as_mapping(overlay, "vars")}
        variables.check_names(self.name, given, configuration)
        learn_secrets(configuration, self._var_files, directory.environment())
        files = []
        for path in self._var_files:
            files.append(variables.store(folder, path.read_bytes(), ".tfvars" + ".json" * (path.suffix == ".json")))
            directory.reader.aliases[folder / files[-1]] = str(path)
        try:
            files += variables.write_variables(folder, given, configuration, leaf)
        except OutputUnavailable:
            if needs_values:
                raise
            known = {name: value for name, value in given.items() if not any(references(value))}
            files += variables.write_variables(folder, known, configuration, leaf)
        needs = [need._directory.holding.entry.id for need in self._dependencies(given)]
        return Order(args, files, timeout, needs, **details)

    def _dependencies(self, given: Vars = None) -> Sequence[Self]:
        producers: list[Any] = [ref._producer for ref in references(self.vars if given is None else given)]
        return list(dict.fromkeys([*self._needs, *producers]))

    def _run(self, order: Order, check: bool, retry: Strings = (), attempts: int = 1) -> Finished:
        patterns = [compiled(pattern, "retry") for pattern in arguments.strings(retry, "retry")]
        for attempt in range(1, arguments.positive(attempts, "attempts") + 1):
            finished = self._directory.run(order)
            result = finished.result
            texts = [f"{error.summary}\n{error.detail}" for error in result.errors] or [result.stderr]
            listed = all(any(pattern.search(text) for pattern in patterns) for text in texts)
            if result.ok or result.interrupted or result.killed or not listed or attempt == attempts:
                break
            cause = secrets.mask(texts[0].strip().partition("\n")[0])
            self._directory.holding.session.listener.note(
                f'{result.command[0]} of "{self.name}" was run again, after attempt {attempt} of {attempts}: {cause}'
            )
            time.sleep(min(0.5 * 2 ** (attempt - 1), 30))
        result = dataclasses.replace(result, attempts=attempt)
        if finished.error:
            finished.error.result = result
            if attempt > 1:
                finished.error.add_note(f"That was attempt {attempt} of {attempts}.")
            if check:
                raise finished.error
        return Finished(result, finished.error)

    def _require_writable(self, command: str) -> None:
        if self._read_only:
            raise UsageError(
                f'stack "{self.name}" is shared, so it is read-only: {command} would change it for other tests.'
                "\n  Use tf.workspace() for a stack of your own."
            )
