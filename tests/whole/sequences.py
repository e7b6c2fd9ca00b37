"""Random sequences of steps against a "cloud" of files, some of them other people's, and what must hold afterwards.

A sequence is played by a real pytest process, through the public API alone.
"""

import json
import re
import shutil
from pathlib import Path

from hypothesis import strategies as st

from tests import tools
from tests.project import until
from tests.service import serving

# Other people's objects, each a file with the text "theirs". One that can be imported has its id for its name.
THEIRS = ["cloud/101", "cloud/202", "cloud/303", "cloud/existing", "accounts/ours/adopted"]
OTHER_ACCOUNT = "sweep from another account"
STEPS = [
    *("apply", "targeted apply", "replace", "new generation", "saved plan", "quiet apply", "refresh"),
    *("import block", "import command", "moved block", "state mv", "named workspace", "use_source", "twin"),
    *("failed create", "failed delete", "provider crash", "failed provisioner", "refused write", "another party"),
    *("interrupt", "kill the engine", "engine test"),
    *("existing name", "import replaced", "import dropped", "bare import", "removed block", OTHER_ACCOUNT),
]

sequences = st.fixed_dictionaries(
    {
        "engine": st.sampled_from(["terraform", "tofu"]),
        "providers": st.sampled_from(["relay", "relay", "relay", "native"]),
        "backend": st.sampled_from(["local", "local", "server", "real"]),
        "steps": st.lists(st.tuples(st.sampled_from(STEPS), st.integers(1, 4)), min_size=2, max_size=5),
        "ending": st.sampled_from(
            ["teardown", "teardown", "kill pytest", "kill pytest in an apply", "kill everything"]
        ),
    }
)


def address_of(path):
    """Each of our files holds the name of the resource that made it, which a move may have extended.

    Instances hold the same text, so that they have the same id. Their index ends the file's name.
    """
    index = f"[{path.name[-1]}]" if path.name.startswith("plain-") else ""
    return path.read_text().strip() + index


def play(project, sequence):
    """Returns what went wrong, and whether teardown had to report anything."""
    numbers = [number for name, number in sequence["steps"] if name == OTHER_ACCOUNT]
    # The other account may have a key with the name of ours.
    theirs = [*THEIRS, *["accounts/other/key"] * any(number % 2 for number in numbers)]
    project.write({**dict.fromkeys(theirs, "theirs"), "sequence.json": json.dumps(sequence)})
    shutil.copy(Path(__file__).with_name("player.py"), project.folder / "test_it.py")
    engine = {"terraform": tools.TERRAFORM, "tofu": tools.TOFU}[sequence["engine"]]
    project.env.update(TFH_ENGINE=str(engine), TFH_PROVIDERS=sequence["providers"], CLOUD=str(project.folder / "cloud"))

    with serving(project.folder / "accounts") as service:
        project.env.update(service.env("ours"))
        said = project.pytest("--tb=short", *["--tfh-keep=always"] * bool(numbers)).stdout
        if sequence["ending"] != "kill everything":
            until(lambda: not project.processes(), "the supervisor to finish")
        if numbers:
            said += project.tfharness("sweep", "--yes", env=service.env("other")).stdout
        rows = json.loads(project.tfharness("sweep", "--yes", "--json").stdout) if project.workspaces() else []
        until(lambda: not project.processes(), "the last process to end")
    failures = "\n".join(row["message"] for row in rows if row["status"] != "destroyed")

    problems = list(faults(project.folder, theirs, failures))
    if "bug in pytest-tfharness" in said + failures:
        problems.append("the plugin failed")
    return [f"{problem}\n{said}\n{failures}" for problem in problems], bool(failures)


def faults(folder, theirs, failures):
    if not (folder / "played").exists():
        yield "the sequence was not played to its end"
    foreign = [folder / name for name in (*theirs, *["cloud/another"] * (folder / "another party came").exists())]
    for path in foreign:
        if not path.exists() or path.read_text() != "theirs":
            yield f"{path.name} was {'changed' if path.exists() else 'destroyed'}, and is not ours"
    for path in {*folder.glob("cloud/*"), *folder.glob("accounts/*/*")} - set(foreign):
        # A line on a skipped provisioner is about one object, and excuses no other at its address.
        lines = [line for line in failures.splitlines() if " is gone, but " not in line or path.name in line]
        if not re.search(rf"{re.escape(address_of(path))}|^  test:", "\n".join(lines), re.MULTILINE):
            yield f"{path.name} was left, and no failure names it"
