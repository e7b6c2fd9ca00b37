"""Which policies hold for the code that is running, and what they say of a plan or a state."""

from __future__ import annotations

import os
import textwrap
import threading
import traceback
from collections.abc import Sequence
from dataclasses import dataclass

import pytest
from pluggy import HookCaller, HookImpl

from pytest_tfharness.features.policies.hookspecs import PLAN, STATE
from pytest_tfharness.model.answers import require_done
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.model.loose_ends import is_outside
from pytest_tfharness.model.plan import Plan
from pytest_tfharness.model.state import State
from pytest_tfharness.testrun import RUNTIME
from pytest_tfharness.testrun.setup import FixtureSetup, setup_of
from pytest_tfharness.workspace.runner import Runner

_Node = pytest.Item | pytest.Collector
_MACHINERY = (f"{os.sep}_pytest{os.sep}", f"{os.sep}pluggy{os.sep}")


class _Thread(threading.local):
    is_in_policy = False


_thread = _Thread()


@dataclass(frozen=True)
class Policy:
    """One of the two hooks, as those `plugins` define it. It is false if there are none."""

    config: pytest.Config
    hook: str
    plugins: frozenset[str]

    def __bool__(self) -> bool:
        return bool(self.plugins)

    def objection(self, runner: Runner, shown: Plan | State, what: str, sequel: str = "") -> BaseException | None:
        """What to raise, if anything. `what` names the plan or the state in it, and `sequel` is its end."""
        if not self:
            return None
        if isinstance(shown, Plan):
            # Reading these teaches us their secrets, which a policy can reach through `raw`.
            _ = shown.variables, shown.prior
        mask = runner.state.secrets.mask
        was_in_policy, _thread.is_in_policy = _thread.is_in_policy, True
        try:
            self._call(runner, shown)
        except (AssertionError, pytest.fail.Exception) as failure:
            place, line = self._origin(failure)
            said = textwrap.indent("\n".join(filter(None, [line and f"> {line}", mask(str(failure))])), "  ")
            return AssertionError(mask(f"{what} breaks the policy {place}:\n{said}{sequel}"))
        except pytest.skip.Exception as skip:
            return skip.with_traceback(None)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            # Not an AssertionError, which a test of the policy would take for a verdict.
            said = textwrap.indent(mask(f"{type(error).__name__}: {error}"), "  ")
            return UsageError(mask(f"the policy {self._origin(error)[0]} could not judge {what}:\n{said}{sequel}"))
        finally:
            _thread.is_in_policy = was_in_policy
        return None

    def _call(self, runner: Runner, shown: Plan | State) -> None:
        manager = self.config.pluginmanager
        others = [each.plugin for each in _definitions(self.config, self.hook) if each.plugin_name not in self.plugins]
        arguments = {"workspace": runner.handle, "plan" if self.hook == PLAN else "state": shown}
        for answer in manager.subset_hook_caller(self.hook, others)(**arguments):
            require_done(answer, "it")
            raise UsageError(f"it returned a {type(answer).__name__}, which nothing looks at. Use assert.")

    def _origin(self, error: BaseException) -> tuple[str, str]:
        """Which policy raised it, and the line of source that did."""
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if is_outside(frame.filename) and not any(part in frame.filename for part in _MACHINERY)
        ]
        if not frames:
            return f"{self.hook} in {' or '.join(map(self._short, sorted(self.plugins)))}", ""
        places = [f"{frame.name} at {self._short(frame.filename)}:{frame.lineno}" for frame in (frames[0], frames[-1])]
        return ", in ".join(dict.fromkeys(places)), frames[-1].line or ""

    def _short(self, path: str) -> str:
        return path.removeprefix(f"{self.config.rootpath}{os.sep}")


@dataclass(frozen=True)
class Policies:
    plan: Policy
    state: Policy

    def __bool__(self) -> bool:
        return bool(self.plan or self.state)


def _definitions(config: pytest.Config, hook: str) -> Sequence[HookImpl]:
    caller: HookCaller = getattr(config.hook, hook)
    return caller.get_hookimpls()


def is_defined(config: pytest.Config, hook: str) -> bool:
    """Whether any part of the run has such a policy. None holds for the commands that a policy runs itself."""
    return bool(_definitions(config, hook)) and not _thread.is_in_policy


def policies_of(config: pytest.Config, nodes: Sequence[_Node]) -> Policies:
    """All that hold for any of those."""
    relays = [node.ihook for node in {node.path: node for node in nodes if not waives(node)}.values()]

    def policy(hook: str) -> Policy:
        found = (each.plugin_name for relay in relays for each in getattr(relay, hook).get_hookimpls())
        return Policy(config, hook, frozenset(found))

    return Policies(policy(PLAN), policy(STATE))


def waives(node: _Node) -> bool:
    return any(mark.kwargs.get("policy") is False for mark in node.iter_markers("tfharness"))


def running_for(config: pytest.Config) -> list[_Node]:
    """The tests that the running code works for. For a fixture that is all of its tests, whichever comes first."""
    setup, runtime = setup_of(config), config.stash.get(RUNTIME, None)
    owner = runtime.lifetimes.owner() if runtime else next(reversed(setup.setting_up), None)
    if not isinstance(owner, FixtureSetup) or owner.request.scope == "function":
        return [setup.node] if setup.node else []
    definition, within = owner.definition, owner.request.node
    users = (
        item
        for item in owner.request.session.items
        if isinstance(item, pytest.Function)
        if definition in item._fixtureinfo.name2fixturedefs.get(definition.argname, ())  # noqa: SLF001
    )
    return [owner.test, *(item for item in users if within in item.listchain())]
