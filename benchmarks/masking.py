"""What many secrets cost to learn, and to mask in a long output."""

import random
import string
import time
from collections.abc import Callable

from benchmarks.lab import OUR_PLUGINS, BenchmarkFailed, Lab, pytest_command
from benchmarks.report import Report, ratios, spread
from pytest_tfharness.model import secrets

SECRETS, LINES = 2000, 20_000
ALPHABETS = {"Hexadecimal": "0123456789abcdef", "With punctuation": string.ascii_letters + string.punctuation}
_TEST = """
import os

def test_it(tf):
    values = [os.urandom(16).hex() for _ in range(int(os.environ["COUNT"]))]
    tf.workspace(hcl='variable "keys" { sensitive = true }', vars={"keys": values}).validate()
    for number in range(4000):
        print(f"aws_instance.web[{number}]: Still creating... [10s elapsed]")
"""


def _seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def _measure(alphabet: str) -> dict[str, float]:
    chance = random.Random(0)
    values = ["".join(chance.choices(alphabet, k=32)) for _ in range(SECRETS)]
    lines = [
        f"aws_instance.web[{number}]: Still creating... [id={'i-0abc' if number % 10 else values[number // 10]}]"
        for number in range(LINES)
    ]
    text, secrets.ALL = "\n".join(lines), secrets.Secrets()
    seconds = {
        "Learn": _seconds(lambda: secrets.Secrets(secrets.ALL).learn(values)),
        "Mask one text": _seconds(lambda: secrets.mask(text)),
        "Mask line by line": _seconds(lambda: [secrets.mask(line) for line in lines]),
        "Pass on": _seconds(lambda: [secrets.Secrets().learn_passed_on(line) for line in lines[::10]]),
    }
    if secrets.mask(text).count(f"[id={secrets.MASK}]") != SECRETS:
        raise BenchmarkFailed("a secret was not masked")
    return seconds


def run(lab: Lab, report: Report) -> None:
    measured = {name: [_measure(alphabet) for _ in lab.rounds(3)] for name, alphabet in ALPHABETS.items()}
    secrets.ALL = secrets.Secrets()
    steps = list(measured["Hexadecimal"][0])
    report.table(
        "Masking",
        f"CPU seconds for {SECRETS:,} secrets of 32 characters, in {LINES:,} lines that each have `...` in them."
        " The first masking builds the index. Passing on gives each secret to a new stack.",
        ["Secrets", *steps],
        [[name, *(spread([each[step] for each in rounds]) for step in steps)] for name, rounds in measured.items()],
    )
    for name, rounds in measured.items():
        for step in steps:
            report.at_most(f"{step}, {name.lower()}: seconds", [each[step] for each in rounds], 1)

    project = lab.project({"test_it.py": _TEST})

    def cpu(count: int) -> float:
        return lab.time(project, pytest_command(*OUR_PLUGINS), expect="1 passed", env={"COUNT": str(count)}).cpu

    cpu(1)
    many, one = zip(*((cpu(SECRETS), cpu(1)) for _ in lab.rounds(3)), strict=True)
    report.at_most(f"A test that prints 4,000 lines: CPU with {SECRETS:,} secrets over one", ratios(many, one), 3)
