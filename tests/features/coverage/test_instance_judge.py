"""The verdict on each block, from what a command showed. No engine runs here."""

import pytest

from pytest_tfharness.config.module_tree import ModuleTree
from pytest_tfharness.features.coverage.dynamic import SentBlocks
from pytest_tfharness.features.coverage.instance_judge import InstanceJudge
from pytest_tfharness.features.coverage.observations import Observation

RESOURCE = 'resource "x" "a" {{ {} }}'
CALL = 'module "m" {{\n source = "./m"\n {} \n}}'
OUTPUT = 'output "o" { value = 1 }'


def case(name, root, expected, *, child="", whole=True, **shown):
    return pytest.param(root, child, Observation(whole, **shown), expected, id=name)


@pytest.mark.parametrize(
    ("root", "child", "observation", "expected"),
    [
        case("an instance", RESOURCE.format("count = var.n"), {"x.a": "COVERED"}, instances={"x.a[3]": None}),
        case("no instance", RESOURCE.format(""), {"x.a": "MISSED"}),
        case("in doubt", RESOURCE.format(""), {"x.a": "UNSHOWN"}, doubtful={"x.a"}),
        case("hidden, and always there", RESOURCE.format(""), {"x.a": "COVERED"}, hidden={"resource"}),
        case("hidden, and never there", RESOURCE.format("count = 0"), {"x.a": "MISSED"}, hidden={"resource"}),
        case("hidden, and computed", RESOURCE.format("count = var.n"), {"x.a": "UNSHOWN"}, hidden={"resource"}),
        case("hidden, under a target", RESOURCE.format(""), {"x.a": "UNSHOWN"}, hidden={"resource"}, whole=False),
        case("an output", OUTPUT, {"output.o": "COVERED"}),
        case("an output outside the target", OUTPUT, {"output.o": "MISSED"}, whole=False),
        case("an output inside the target", OUTPUT, {"output.o": "COVERED"}, whole=False, outputs={"o"}),
        case(
            "a module with an instance",
            CALL.format("count = var.n"),
            {"module.m": "COVERED", "x.a": "COVERED"},
            child=RESOURCE.format(""),
            instances={"module.m[0].x.a": None},
        ),
        case(
            "a module that would show", CALL.format("count = var.n"), {"module.m": "MISSED"}, child=RESOURCE.format("")
        ),
        case(
            "a module that would not",
            CALL.format("count = var.n"),
            {"module.m": "UNSHOWN", "output.o": "UNSHOWN"},
            child=OUTPUT,
        ),
        case(
            "a module whose checks say that it had none",
            CALL.format("count = var.n"),
            {"module.m": "MISSED"},
            child=OUTPUT,
            modules={"module.m": False},
        ),
        case("an empty for_each", CALL.format("for_each = toset([])"), {"module.m": "MISSED"}, child=OUTPUT),
    ],
)
def test_the_verdicts(tmp_path, root, child, observation, expected):
    (tmp_path / "m").mkdir()
    (tmp_path / "main.tf").write_text(root)
    (tmp_path / "m/main.tf").write_text(child)
    tree = ModuleTree(tmp_path.resolve(), tmp_path / ".terraform", tofu=False)

    findings = InstanceJudge(tree, observation, SentBlocks([])).findings(tree.root)

    assert {part.name: verdict.name for _, part, verdict in findings} == expected
