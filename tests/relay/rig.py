"""A plain engine in a folder, run natively or through a relay."""

import contextlib
import json
import re
import signal
import subprocess
import threading
import time
from dataclasses import dataclass, field

import psutil

from pytest_tfharness.journal.receipt_file import ReceiptWriter
from pytest_tfharness.journal.receipts import read_receipts
from pytest_tfharness.relay.armed_faults import ArmedFault, ArmedFaults
from pytest_tfharness.relay.crash import explain_crash
from pytest_tfharness.relay.interceptors import Interceptors
from pytest_tfharness.relay.interceptors.standard import ConfigurationKeeper, FaultInjector
from pytest_tfharness.relay.reattach import read_announcement
from pytest_tfharness.relay.records import Configurations, ServiceOptions, Target
from pytest_tfharness.relay.relay import Relay
from tests import tools

PATIENCE = 60
SALT = "salt"
PET = 'resource "random_pet" "a" {}\n'
RANDOM = "registry.terraform.io/hashicorp/random"


def binary_of(name, version="*"):
    folder = tools.MIRROR / "registry.terraform.io/hashicorp" / name
    return str(max(folder.glob(f"{version}/*/terraform-provider-*")))


def eventually(condition):
    limit = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < limit, "the condition never held"
        time.sleep(0.01)
    return value


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class WatchedRelay(Relay):
    def __init__(self, schemas):
        self.launched, self.ended = [], []
        super().__init__(schemas, self.launched.append, self.ended.append)

    @property
    def running(self):
        return set(self.launched) - set(self.ended)


@dataclass
class Outcome:
    code: int
    stdout: str
    stderr: str
    calls: list = field(default_factory=list)
    deaths: list = field(default_factory=list)

    @property
    def events(self):
        return [json.loads(line) for line in self.stdout.split("\n") if line.startswith('{"@')]

    @property
    def diagnostics(self):
        return [event["diagnostic"] for event in self.events if event["type"] == "diagnostic"]

    def crash(self, versions):
        return explain_crash(
            deaths=self.deaths,
            stderr=self.stderr,
            log="",
            events=self.events,
            versions=versions,
        )


class Running:
    def __init__(self, argv, cwd, env, service):
        self.service = service
        self.process = subprocess.Popen(
            argv, cwd=cwd, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        if service:
            service.engine_started(self.process.pid)

    def wait(self, prepare_next=False):
        try:
            stdout, stderr = self.process.communicate(timeout=PATIENCE)
        finally:
            self.process.kill()
        if not self.service:
            return Outcome(self.process.returncode, stdout, stderr)
        deaths = self.service.close(prepare_next=prepare_next)
        return Outcome(self.process.returncode, stdout, stderr, self.service.calls(), deaths)


class Stack:
    def __init__(self, engine, relay, path, hcl, *names, once=True):
        self.engine, self.relay, self.path = engine, relay, path
        self.host = "registry.opentofu.org" if engine.name == "tofu" else "registry.terraform.io"
        self.targets = [Target(self.address(name), binary_of(name), None, once) for name in names]
        self.env = tools.plain_environment()
        self.faults = ArmedFaults()
        self.words = frozenset()
        self.wrapper = []
        self.configurations = Configurations(SALT)
        self.writers = []
        path.mkdir()
        self.write(hcl)

    def address(self, name):
        return f"{self.host}/hashicorp/{name}"

    def write(self, hcl):
        (self.path / "main.tf").write_text(hcl)
        if self.words is not None:
            self.words |= frozenset(re.findall(r"\w+", hcl))

    def arm(self, effect, *labels, **more):
        self.faults.arm(fault := ArmedFault(effect, frozenset(labels), **more))
        return fault

    def start(self, *args, receipts=None, configurations=None, **options):
        keepers = [ConfigurationKeeper(configurations)] if configurations else []
        interceptors = Interceptors([*keepers, FaultInjector(self.faults)], receipts=receipts)
        options = ServiceOptions(self.path, dict(self.env), self.words, **options)
        service = self.relay.serve(self.targets, options, interceptors)
        assert service.declined == {}
        env = {**self.env, "TF_REATTACH_PROVIDERS": json.dumps(service.reattach)}
        return Running([*self.wrapper, self.engine, *args], self.path, env, service)

    def run(self, *args, **options):
        return self.start(*args, **options).wait(options.get("prepare_next", False))

    def start_apply(self):
        return self.start("apply", "-auto-approve", "-json")

    def apply(self, **options):
        outcome = self.run("apply", "-auto-approve", "-json", **options)
        assert (outcome.code, outcome.deaths) == (0, []), outcome
        return outcome

    def start_recorded(self, *args, grace=PATIENCE):
        """An apply, or another command, that leaves `receipts`."""
        self.writers.append(ReceiptWriter(self.path / "receipts" / str(len(self.writers)), SALT))
        args = args or ("apply", "-auto-approve", "-json")
        return self.start(*args, receipts=self.writers[-1], configurations=self.configurations, grace=grace)

    def record(self, *args):
        running = self.start_recorded(*args)
        outcome = running.wait()
        assert (outcome.code, outcome.deaths, running.service.drained.done()) == (0, [], True), outcome
        return self.receipts

    @property
    def receipts(self):
        """Those of the last recorded command."""
        return read_receipts(self.writers[-1].path)

    def delete(self, receipts, timeout=PATIENCE, stop=None):
        [target] = self.targets
        stop = stop or threading.Event()
        return self.relay.delete(
            receipts, target, self.configurations, cwd=self.path, env=self.env, timeout=timeout, stop=stop
        )

    def native(self, *args):
        if not (self.path / ".terraform").exists():
            init = [self.engine, "init", f"-plugin-dir={tools.MIRROR}"]
            subprocess.run(init, cwd=self.path, env=self.env, check=True, capture_output=True)
        return Running([self.engine, *args], self.path, self.env, None).wait()

    @property
    def state(self):
        return json.loads((self.path / "terraform.tfstate").read_text())

    @property
    def outputs(self):
        return {name: output["value"] for name, output in self.state["outputs"].items()}


@contextlib.contextmanager
def debugged_provider(argv, log):
    """Yields the process, and the entries that it announces."""
    with log.open("w") as out, subprocess.Popen(argv, stdout=out, stderr=subprocess.DEVNULL) as process:
        try:
            yield process, eventually(lambda: read_announcement(log.read_text()))
        finally:
            process.send_signal(signal.SIGINT)


def topics(aws, region):
    """Their names, from the `aws` fixture."""
    return [topic["TopicArn"].rpartition(":")[2] for topic in aws("sns", region).list_topics()["Topics"]]
