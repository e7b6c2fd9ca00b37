"""Coverage in the supervisor: the relay keeps what providers are sent for the types that have `dynamic` blocks."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.supervisor.hooks import EngineRun, SupervisorHooks


class Sampling(SupervisorHooks):
    @contextlib.contextmanager
    def around_engine(self, run: EngineRun) -> Iterator[None]:
        if not run.command.detailed:
            yield
            return
        from pytest_tfharness.features.coverage.sample_taker import SampleTaker

        run.interceptors.append(taker := SampleTaker(_types_with_dynamic_blocks(run.configuration)))
        yield
        if run.outcome:
            run.outcome.details.extend(list(taker.samples))


def _types_with_dynamic_blocks(configuration: Configuration) -> frozenset[str]:
    documents = (found for module in configuration.modules for found in module.documents if "dynamic" in found.words)
    return frozenset(
        block.labels[0]
        for document in documents
        for block in document.body.walk()
        if block.type in ("resource", "data") and block.labels
        if any(nested.type == "dynamic" for nested in block.walk())
    )
