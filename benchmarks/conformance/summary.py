"""Print a comparison as Markdown."""

from benchmarks.conformance.comparison import Comparison, Topic

# The share of each topic that must agree. The others are measured, and have no target.
_TARGETS = {Topic.ACTIONS: 1.0, Topic.SETTLING: 1.0, Topic.FORMS: 0.95}


def summarise(comparison: Comparison, *, every_stack: bool) -> bool:
    """Gives whether every target is met, and every correction is needed. Only `every_stack` can show the second."""
    rows, met = [], True
    for topic in Topic:
        wrong, total = comparison.disagreements(topic), len(comparison.subjects(topic))
        if wrong:
            print(f"\n### {topic.value}: disagreements\n")
        for finding in wrong:
            print(f"- {finding.subject} ({finding.place})")
            print(f"    expected: {finding.expected}\n    mock:     {finding.mock}")
        share, target = 1 - len(wrong) / total if total else 0, _TARGETS.get(topic)
        verdict = "" if target is None else f"{target:.0%}, {'met' if share >= target else 'missed'}"
        met &= target is None or share >= target
        rows.append(f"| {topic.value} | {total - len(wrong)} of {total} | {share:.1%} | {verdict} |")
    if needless := every_stack and comparison.needless_corrections():
        print("\n### Corrections that are no longer needed\n", *(f"- {name}" for name in needless), sep="\n")
    print(f"\n### Figures for {len(comparison.types)} resource types\n")
    print("| What is compared | Agree | Share | Target |", "|---|---|---|---|", *rows, sep="\n")
    return met and not needless
