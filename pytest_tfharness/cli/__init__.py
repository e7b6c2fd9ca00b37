"""The `tfharness` command."""

from __future__ import annotations

import argparse
import io
import os
import sys
from collections.abc import Sequence

from pytest_tfharness import debug
from pytest_tfharness.engine.home import Home
from pytest_tfharness.model.durations import parse_duration
from pytest_tfharness.model.errors import HarnessError, UsageError, require_posix
from pytest_tfharness.model.settings import Settings


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="tfharness", description="The tools that go with pytest-tfharness.")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, text: str, *, engine: str = "") -> argparse.ArgumentParser:
        found = commands.add_parser(name, help=text, description=text, allow_abbrev=False)
        if engine:
            found.add_argument("--engine", metavar="SPEC", help=engine)
        return found

    check = command("check", "Test a repository's examples and test files, with everything mocked.")
    check.epilog = "pytest's own arguments follow `--`, as in: tfharness check -- -k upgrades"
    check.add_argument("folder", nargs="?", default=".", metavar="DIR", help="a repository, a module or an example")
    # Messages name pytest's flags, so those must work here too.
    check.add_argument(
        "--baseline",
        "--tfh-baseline",
        metavar="REF",
        help="the release to upgrade from, or none (default: the newest tag)",
    )
    check.add_argument("--engine", "--tfh-engine", metavar="SPEC", help="as --tfh-engine")

    install = command("install", "Fetch engines, providers and Terragrunt from conda-forge into your cache.")
    install.add_argument("specs", nargs="+", metavar="SPEC", help="such as terraform@1.5.7, tofu or random@3.9.0")

    doctor = command("doctor", "Say what would be used, and why.", engine="as --tfh-engine")
    doctor.add_argument("--mirror", metavar="DIR", help="as --tfh-mirror")

    new = command("new", "Write a one-file reproduction to paste into a thread.", engine="the engine to pin")
    new.add_argument("name", metavar="NAME")

    listing = command("list", "Show the workspaces that are on disk.")
    listing.add_argument("--json", action="store_true")

    sweep = command("sweep", "Destroy what dead runs left.", engine="use this in place of the recorded one")
    sweep.add_argument("ids", nargs="*", metavar="ID", help="only these workspaces, with any that depend on them")
    sweep.add_argument("--yes", "-y", action="store_true", help="do not ask")
    sweep.add_argument("--dry-run", action="store_true", help="only say what would be destroyed")
    sweep.add_argument("--json", action="store_true")
    sweep.add_argument("--mirror", metavar="DIR", help="take providers from here")
    sweep.add_argument("--ignore-environment", action="store_true", help="go on although variables differ")
    sweep.add_argument("--real", action="append", metavar="NAME", help="as --tfh-real, for an offline workspace")
    sweep.add_argument("--forget-unrecorded", action="store_true", help="stop reporting what could not be found")

    execute = command("exec", "Run the engine by hand in a kept workspace: exec ID -- plan")
    execute.add_argument("--ignore-environment", action="store_true", help="go on although variables differ")
    execute.add_argument("id", metavar="ID")
    execute.add_argument("words", nargs=argparse.REMAINDER, metavar="-- ARGS")

    run = command("run", "Run any command with one graceful interrupt: run --timeout 1h45m -- terraform apply")
    run.add_argument("--timeout", metavar="DURATION", help="interrupt it after this long, and exit 124")
    run.add_argument("--grace", metavar="DURATION", help="kill it this long after the interrupt (default: 60s)")
    run.add_argument("words", nargs=argparse.REMAINDER, metavar="-- COMMAND")
    return top


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parse(list(sys.argv[1:] if argv is None else argv))
    try:
        require_posix()
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        return _dispatch(arguments)
    except (HarnessError, OSError) as error:
        print(f"tfharness: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 130


def _parse(words: list[str]) -> argparse.Namespace:
    """argparse would take the first word after `check --` for the folder."""
    if words[:1] != ["check"]:
        return parser().parse_args(words)
    end = words.index("--") if "--" in words else len(words)
    arguments, unknown = parser().parse_known_args(words[:end], argparse.Namespace(words=words[end:]))
    if unknown:
        parser().error(f"check takes no {unknown[0]}. pytest's arguments go after `--`, as in: check -- -k upgrades")
    return arguments


def _dispatch(arguments: argparse.Namespace) -> int:
    """Each command's module is imported only when it runs."""
    settings = Settings.read(lambda name: getattr(arguments, name, None) or os.environ.get(f"TFH_{name.upper()}"))
    debug.write_to(settings.debug)
    words = getattr(arguments, "words", [])
    words = words[1:] if words[:1] == ["--"] else words
    if arguments.command in ("run", "exec") and not words:
        raise UsageError(f"{arguments.command} needs a command after `--`.")
    if arguments.command == "run":
        from pytest_tfharness.cli.run import run

        timeout = None if arguments.timeout is None else parse_duration(arguments.timeout)
        return run(words, timeout=timeout, grace=settings.grace)
    if arguments.command == "check":
        from pytest_tfharness.cli.check import check

        check(arguments.folder, arguments.baseline, arguments.engine, words)
    home = Home.locate()
    if arguments.command == "install":
        from pytest_tfharness.engine.toolchain import install

        install(arguments.specs, home, lambda line: print(line, flush=True))
        return 0
    if arguments.command == "doctor":
        from pytest_tfharness.cli.doctor import doctor

        return doctor(arguments.engine, arguments.mirror, home)
    if arguments.command == "new":
        from pytest_tfharness.cli.new import new

        return new(arguments.name, arguments.engine, settings, home)
    from pytest_tfharness.cli import workspaces

    if arguments.command == "list":
        return workspaces.show(home, as_json=arguments.json)
    if arguments.command == "exec":
        return workspaces.execute(home, settings, arguments.id, words, arguments.ignore_environment)
    return workspaces.sweep(home, settings, arguments)
