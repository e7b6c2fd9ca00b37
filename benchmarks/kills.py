"""SIGKILL the engine at seeded random moments of an apply. Fails if anything that a provider reported is left."""

import argparse
import itertools
import os
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from pytest_tfharness import CleanupFailed, Harness
from tests import tools

ENGINES = {"Terraform": tools.TERRAFORM, "OpenTofu": tools.TOFU}
COLUMNS = ["Kills", "Had lost objects", "Objects lost by the engine", "Left behind", "Failed teardowns"]
STACK = """
variable "cloud" {}
resource "local_file" "first" {
  count    = 6
  filename = "${var.cloud}/first-${count.index}"
  content  = "billed by the hour"
}
resource "time_sleep" "settle" {
  create_duration = "50ms"
  depends_on      = [local_file.first]
}
resource "local_file" "second" {
  count      = 6
  filename   = "${var.cloud}/second-${count.index}"
  content    = count.index
  depends_on = [time_sleep.settle]
}
"""


def trial(tf: Harness, served: bool, cloud: Path, delay: float | None) -> tuple[float, Counter[str] | None]:
    """How long it ran from its first create, and the figures; None if it ended before it could be killed."""
    failed = False
    try:
        with tf.workspace(hcl=STACK, vars={"cloud": cloud}, backend=tf.state_server() if served else None) as ws:
            apply = ws.start_apply()
            apply.wait_for("apply_start")
            started = time.monotonic()
            time.sleep(delay or 0)
            result = apply.wait() if delay is None else apply.kill()
            seconds = time.monotonic() - started
            lost = len(list(cloud.iterdir())) - len(ws.state.select("local_file.*"))
    except CleanupFailed as error:
        failed = True
        print(error, file=sys.stderr)
    figures = [1, lost > 0, lost, len(list(cloud.iterdir())), failed]
    return seconds, None if result.ok else Counter(dict(zip(COLUMNS, figures, strict=True)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    chance, total = random.Random(arguments.seed), Counter[str]()
    print(f"| Engine | State | {' | '.join(COLUMNS)} |\n|---|---|{'---:|' * len(COLUMNS)}")
    with tempfile.TemporaryDirectory(prefix="kills-") as top:
        os.environ["TFH_HOME"] = f"{top}/home"
        for engine, served in itertools.product(ENGINES, (False, True)):
            row = Counter[str]()
            with Harness(engine=ENGINES[engine], mirror=tools.MIRROR) as tf:
                seconds, _ = trial(tf, served, Path(tempfile.mkdtemp(dir=top)), None)
                while row["Kills"] < arguments.runs / 4:
                    row += trial(tf, served, Path(tempfile.mkdtemp(dir=top)), chance.random() * seconds)[1] or Counter()
            print(f"| {engine} | {'http' if served else 'local'} | {' | '.join(str(row[name]) for name in COLUMNS)} |")
            total += row
    return int(bool(total["Left behind"] or total["Failed teardowns"]))


if __name__ == "__main__":
    sys.exit(main())
