"""What is mocked, what is real and what is refused, for each way to ask."""

import pytest

from pytest_tfharness import UsageError
from pytest_tfharness.model.choices import Choice
from pytest_tfharness.offline.decision import decide
from pytest_tfharness.offline.refusals import require_matches

HOST = "registry.opentofu.org"
TYPES = {
    "hashicorp/aws": {"aws_vpc", "data.aws_ami"},
    "hashicorp/http": {"data.http"},
    "hashicorp/external": {"data.external"},
    "hashicorp/time": {"time_sleep", "time_static"},
    "acme/null": {"null_thing"},
}
PROVIDERS = {f"{HOST}/{source}": {source.replace("/", "-").removeprefix("hashicorp-")} for source in TYPES}
USED = {f"{HOST}/{source}": types for source, types in TYPES.items()}


def choices(*levels):
    """Each is such as "aws !consul", where the mark says real, and "!" alone stands for `real=[]`."""
    found = []
    for origin, words in zip(("run", "defaults", "workspace"), map(str.split, levels), strict=False):
        real = [word[1:] for word in words if word.startswith("!")]
        mock = [word for word in words if not word.startswith("!")]
        found.append(Choice.checked(origin, mock, list(filter(None, real)) if real else None))
    return found


def outcome(*levels):
    """A letter for each provider: mocked, partly mocked, real, refused (x), or running cut off (-)."""
    decision = decide(choices(*levels), PROVIDERS, USED)
    kinds = {"m": decision.mocked, "p": decision.mocked_types, "r": decision.real, "x": decision.refused}
    return "".join(next((letter for letter, those in kinds.items() if address in those), "-") for address in PROVIDERS)


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        ([""], "rrrrr"),
        (["!aws"], "rrrrr"),
        (["time"], "rrrmr"),
        (["random time_sleep"], "rrrpr"),
        (["aws"], "mx--x"),
        (["registry.terraform.io/hashicorp/aws"], "mx--x"),
        (["amazon"], "xx--x"),
        (["hasicorp/aws"], "xx--x"),
        (["null"], "xx--m"),
        (["all"], "mm-pm"),
        (["all !http"], "mr-pm"),
        (["all !time"], "mm-rm"),
        (["all !programs"], "mmrpm"),
        (["aws", "", "time"], "mx-mx"),
        (["aws", "http", ""], "mm--x"),
        (["aws", "", "!aws"], "rx--x"),
        (["!aws", "", "aws"], "mx--x"),
        (["!http", "all"], "mm-pm"),
        (["aws !http", "", "!programs"], "mrr-x"),
        (["aws !http !programs", "", "!"], "mx--x"),
        (["aws", "!aws", "!"], "mx--x"),
        (["hashicorp/aws !aws"], "mx--x"),
        (["data.aws_ami"], "xx--x"),
        (["data.aws_ami !aws"], "px--x"),
        (["data.http"], "xm--x"),
    ],
)
def test_the_decision(levels, expected):
    assert outcome(*levels) == expected


@pytest.mark.parametrize(
    ("levels", "expected"),
    [(["time"], (True, True)), (["aws"], (False, False)), (["aws !programs", "!backends"], (True, True))],
)
def test_programs_and_backends_are_real_only_if_named_or_not_offline(levels, expected):
    decision = decide(choices(*levels), PROVIDERS, USED)
    assert (decision.real_programs, decision.real_backends) == expected


@pytest.mark.parametrize(
    ("levels", "error"),
    [
        (["aws !aws"], "both as mocked and as real"),
        (["!all"], "Name each provider"),
        (["!time_sleep"], "is a type"),
        (["", "", "awss"], '(?s)no provider "awss".*"aws"'),
        (["", "", "time_slep"], '(?s)no type "time_slep".*"time_sleep"'),
        (["tme"], 'would run "time" for real'),
    ],
)
def test_a_name_that_cannot_be_meant_is_refused(levels, error):
    with pytest.raises(UsageError, match=error):
        require_matches(choices(*levels), PROVIDERS, USED, "it")
