"""Which blocks had an instance in one plan.

The engines list the instances of resources and data sources, but not those of module calls or of a called module's
outputs. For those, the language decides: in a whole plan, a block without `count` or `for_each` has an instance exactly
when its module has one. Where that settles nothing, the verdict is that the engine did not show it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_tfharness.config.module_tree import ModuleTree, call_of
from pytest_tfharness.config.outline import Item
from pytest_tfharness.features.coverage.dynamic import SentBlocks
from pytest_tfharness.features.coverage.observations import Observation, module_of
from pytest_tfharness.features.coverage.verdicts import Finding, Verdict


@dataclass(frozen=True)
class _CalledModule:
    """A module in its place. `prefix` starts the addresses in it, and `key` the keys of its calls in the manifest."""

    folder: Path
    prefix: str
    key: str
    verdict: Verdict
    whole: bool


class InstanceJudge:
    """`overridden` maps each module that a test file replaces to whether it replaces every instance."""

    def __init__(
        self, tree: ModuleTree, observation: Observation, sent: SentBlocks, overridden: Mapping[str, bool] = {}
    ) -> None:
        self._tree = tree
        self._observation = observation
        self._sent = sent
        self._overridden = overridden
        self._instances = observation.by_block()
        instantiated = {*map(module_of, self._instances), *(name for name, had in observation.modules.items() if had)}
        steps = [module.split(".") for module in instantiated]
        self._instantiated = {".".join(path[:end]) for path in steps for end in range(2, len(path) + 1, 2)}

    def findings(self, root: Path, key: str = "") -> Iterator[Finding]:
        return self._in_module(_CalledModule(root, "", key, Verdict.COVERED, self._observation.whole))

    def _in_module(self, module: _CalledModule) -> Iterator[Finding]:
        for item in self._tree.items(module.folder).values():
            if item.kind in ("resource", "data"):
                yield from self._of_resource(item, module)
            elif item.kind == "output":
                yield item, item.parts[0], self._of_output(item, module)
            elif item.kind == "module":
                yield from self._of_call(item, module)

    def _of_resource(self, item: Item, module: _CalledModule) -> Iterator[Finding]:
        address = module.prefix + item.address
        if instances := self._instances.get(address):
            yield item, item.parts[0], Verdict.COVERED
            yield from self._sent.findings(item, instances)
            return
        verdict = Verdict.UNSHOWN if address in self._observation.doubtful else Verdict.MISSED
        if item.kind in self._observation.hidden:
            verdict = _by_the_language(item, module)
        yield item, item.parts[0], verdict
        yield from ((item, part, min(verdict, Verdict.UNSHOWN)) for part in item.of_kind("dynamic"))

    def _of_output(self, item: Item, module: _CalledModule) -> Verdict:
        if module.prefix or module.whole:
            return _by_the_language(item, module)
        return Verdict.COVERED if item.block.labels[0] in self._observation.outputs else Verdict.MISSED

    def _of_call(self, item: Item, module: _CalledModule) -> Iterator[Finding]:
        address, child = module.prefix + item.address, self._child(item, module)
        verdict = Verdict.COVERED if address in self._instantiated else _by_the_language(item, module)
        known_absent = self._observation.modules.get(address) is False and address not in self._overridden
        if verdict == Verdict.UNSHOWN and (known_absent or (child and self._would_show(child))):
            verdict = Verdict.MISSED
        yield item, item.parts[0], verdict
        if child and verdict != Verdict.MISSED and not self._overridden.get(address):
            yield from self._in_module(replace(child, verdict=verdict))

    def _child(self, item: Item, module: _CalledModule) -> _CalledModule | None:
        call, address = call_of(item), module.prefix + item.address
        if not (folder := self._tree.folder_of(call, module.folder, module.key + call.name)):
            return None
        whole = module.whole and address not in self._overridden
        return _CalledModule(folder, f"{address}.", f"{module.key}{call.name}.", Verdict.UNSHOWN, whole)

    def _would_show(self, module: _CalledModule) -> bool:
        """Whether any instance of this module would have had a resource or a data source that the engine lists."""
        if module.prefix.removesuffix(".") in self._overridden:
            return False
        for item in self._tree.items(module.folder).values():
            if item.kind in ("resource", "data", "module") and _has_instances(item):
                if item.kind != "module":
                    observation = self._observation
                    if item.kind not in observation.hidden and module.prefix + item.address not in observation.doubtful:
                        return True
                elif (child := self._child(item, module)) and self._would_show(child):
                    return True
        return False


def _by_the_language(item: Item, module: _CalledModule) -> Verdict:
    has_instances = _has_instances(item)
    if has_instances is False:
        return Verdict.MISSED
    return module.verdict if has_instances and module.whole else Verdict.UNSHOWN


def _has_instances(item: Item) -> bool | None:
    """Whether it has any in each instance of its module. None if that depends on an expression."""
    block = item.block
    if count := block.attributes.get("count"):
        return count.value > 0 if isinstance(count.value, int) else None
    if each := block.attributes.get("for_each"):
        if isinstance(each.value, dict):
            return bool(each.value)
        return False if re.fullmatch(r"toset\(\s*\[\s*\]\s*\)", each.text) else None
    # OpenTofu's own switch.
    for enabled in (lifecycle.attributes.get("enabled") for lifecycle in reversed(block.children("lifecycle"))):
        if enabled:
            return enabled.value if isinstance(enabled.value, bool) else None
    return True
