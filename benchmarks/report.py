"""Markdown tables, and the list of targets."""

import statistics
from collections.abc import Iterable, Sequence


def spread(values: Sequence[float], digits: int = 2) -> str:
    """The median, and the range if there is more than one value."""
    middle, low, high = (f"{pick(values):.{digits}f}" for pick in (statistics.median, min, max))
    return f"{middle} ({low} to {high})" if len(values) > 1 else middle


def ratios(above: Sequence[float], below: Sequence[float]) -> list[float]:
    """Round by round, so that a slow minute on the machine weighs on both sides."""
    return [top / bottom for top, bottom in zip(above, below, strict=True)]


class Report:
    def __init__(self) -> None:
        self._targets: list[tuple[str, str, str, str]] = []

    def say(self, paragraph: str) -> None:
        print(paragraph, end="\n\n", flush=True)

    def table(self, title: str, method: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        lines = [f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *rows)]
        self.say("\n\n".join(filter(None, [title and f"## {title}", method, "\n".join(lines)])))

    def at_most(self, what: str, values: Sequence[float], limit: float, digits: int = 2) -> None:
        self._target(what, f"at most {limit:g}", spread(values, digits), statistics.median(values) <= limit)

    def at_least(self, what: str, values: Sequence[float], limit: float) -> None:
        self._target(what, f"at least {limit:g}", spread(values), statistics.median(values) >= limit)

    def not_measured(self, what: str) -> None:
        self._targets.append((what, "", "", "not measured"))

    def conclude(self) -> bool:
        """Print the targets, and say whether none was missed."""
        self.table("Targets", "", ["What", "Target", "Measured", "Verdict"], self._targets)
        return all(verdict != "**missed**" for *_, verdict in self._targets)

    def _target(self, what: str, target: str, measured: str, met: bool) -> None:
        self._targets.append((what, target, measured, "met" if met else "**missed**"))
