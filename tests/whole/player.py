"""The test that plays `sequence.json`. It is copied into a project; see sequences.py."""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

import psutil

from pytest_tfharness import HarnessError

HERE = Path(__file__).parent
RANGE = "1,999999999999999"
STACK = """
variable "cloud" {}
variable "generation" { default = 0 }
variable "healthy" { default = true }
resource "local_file" "plain" {
  count    = 2
  filename = "${var.cloud}/plain-${terraform.workspace}-${var.generation}-${count.index}"
  content  = "local_file.plain"
  lifecycle { create_before_destroy = true }
}
resource "random_integer" "NAME" {
  min        = 1000
  max        = 999999999999999
  keepers    = { generation = var.generation }
  depends_on = [local_file.plain]
  lifecycle { create_before_destroy = true }
  provisioner "local-exec" { command = "echo random_integer.ours > $CLOUD/${self.id}" }
  provisioner "local-exec" {
    when    = destroy
    command = "rm -f $CLOUD/${self.id}"
  }
}
resource "local_file" "last" {
  filename = "${var.cloud}/last-LAST"
  content  = "local_file.last"
  lifecycle {
    create_before_destroy = true
    replace_triggered_by  = [random_integer.NAME.id]
  }
  provisioner "local-exec" { command = "${var.healthy}" }
}
"""
ADOPTED = """
resource "random_integer" "%s" {
  min        = 1
  max        = 999999999999999
  depends_on = [%s]
  provisioner "local-exec" {
    when    = destroy
    command = "rm -f $CLOUD/${self.id}"
  }
}
"""
FILE = 'resource "local_file" "%s" {\n filename = "${var.cloud}/%s"\n content = "local_file.%s"\n}\n'
FORGET = "removed {\n from = local_file.%s\n lifecycle { destroy = false }\n}\n"
CONSUL = 'provider "consul" { datacenter = "here" }\n'
# Unlike that of a random number, the delete of this import is one that its provider really carries out.
PREFIX = """
import {
  to = consul_key_prefix.adopted
  id = "adopted"
}
resource "consul_key_prefix" "adopted" {
  path_prefix = "%s"
  subkeys     = { "" = "theirs" }
}
"""
KEY = 'resource "consul_keys" "key" {\n key {\n path = "key"\n value = "consul_keys.key"\n delete = true\n }\n}\n'
ANOTHER = 'resource "local_file" "another" {\n filename = "%s/another"\n content = "theirs"\n}\n'


class Player:
    def __init__(self, tf, sequence):
        self.tf, self.generation, self.renamed, self.extras = tf, 0, 0, {}
        self.server = None if sequence["backend"] == "local" else tf.state_server()
        backend = {"http": dict(self.server.settings)} if sequence["backend"] == "real" else self.server
        self.ws = tf.workspace(files=self.files(), vars={"cloud": os.environ["CLOUD"]}, backend=backend)

    def files(self):
        names = ["ours" + "_again" * number for number in range(self.renamed + 1)]
        moves = "".join(
            f"moved {{\n from = random_integer.{a}\n to = random_integer.{a}_again\n}}\n" for a in names[:-1]
        )
        # A native provider may create only a file whose name the plan shows.
        native = os.environ["TFH_PROVIDERS"] == "native"
        last = "${terraform.workspace}-${var.generation}" if native else "${random_integer.NAME.id}"
        main = STACK.replace("LAST", last).replace("NAME", names[-1]) + moves + "".join(self.extras.values())
        return {"main.tf": main, "it.tftest.hcl": 'run "it" {\n variables {\n generation = 99\n }\n}\n'}

    def edit(self):
        (self.ws.path / "main.tf").write_text(self.files()["main.tf"])

    def apply_with(self, **extras):
        self.extras.update(extras)
        self.edit()
        with contextlib.suppress(HarnessError):
            self.ws.apply()

    def next_generation(self):
        self.generation += 1
        self.ws.vars["generation"] = self.generation

    def ids(self):
        resources = [resource for resource in self.ws.state.values() if resource.name.startswith("ours")]
        return {found["id"] for resource in resources for found in (resource, *resource.deposed)}

    def play(self, name, number):
        """When a step replaces an object, the engine skips the provisioner that would remove the old one's file."""
        before = self.ids()
        # Many steps are meant to fail, and others cannot follow what came before.
        with contextlib.suppress(HarnessError):
            self.step(name, number)
        for id in before - self.ids() if name != "named workspace" else ():
            Path(os.environ["CLOUD"], id).unlink(missing_ok=True)

    def start(self, nth, **variables):
        """An apply that has got as far as its nth change, or has ended."""
        self.next_generation()
        apply = self.ws.start_apply(vars=variables)
        self.tf.eventually(
            lambda: not apply.running or sum(event.type == "apply_start" for event in apply.events) >= nth,
            timeout=100,
            interval=0.002,
        )
        return apply

    def apply_against(self, fault):
        """The apply may not get as far as the fault."""
        try:
            with fault:
                self.ws.apply()
        finally:
            print("sprung:", fault.sprung)

    def step(self, name, number):
        ws, ours = self.ws, "random_integer.ours" + "_again" * self.renamed
        match name:
            case "apply":
                ws.apply()
            case "targeted apply":
                ws.apply(targets=["local_file.plain[0]", ours][: number % 2 + 1])
            case "replace":
                ws.apply(replace=ours)
            case "new generation":
                self.next_generation()
                ws.apply()
            case "saved plan":
                ws.run("plan", "-out=saved")
                ws.run("apply", *["-json"] * (number % 2), "saved")
            case "quiet apply":
                ws.run("apply", "-auto-approve", *["-concise"] * (self.tf.engine.name == "opentofu"))
            case "refresh":
                ws.run("refresh")
            case "import block":
                block = f'import {{\n to = random_integer.by_block\n id = "101,{RANGE}"\n}}\n'
                self.extras["block"] = block + ADOPTED % ("by_block", "local_file.plain" * (number % 2))
                self.edit()
            case "import command":
                self.extras["command"] = ADOPTED % ("by_command", "local_file.plain" * (number % 2))
                self.edit()
                ws.run("import", "random_integer.by_command", f"202,{RANGE}")
            case "existing name":
                self.apply_with(existing=FILE % (("existing",) * 3))
                if number > 1:
                    self.apply_with(existing="")
            case "import replaced" | "import dropped":
                if number % 2 or name == "import dropped":
                    self.apply_with(consul=CONSUL, prefix=PREFIX % "adopted")
                self.apply_with(consul=CONSUL, prefix=PREFIX % "renamed" if name == "import replaced" else "")
                if number > 2:
                    self.apply_with(prefix=PREFIX % "adopted")
            case "bare import":
                self.extras["bare"] = ADOPTED % ("by_hand", "local_file.plain" * (number % 2))
                self.edit()
                ws.init()
                words = ["import", f"-var=cloud={os.environ['CLOUD']}", "random_integer.by_hand", f"303,{RANGE}"]
                subprocess.run([self.tf.engine.path, *words], cwd=ws.path, capture_output=True)
            case "removed block":
                block = f"dropped{len(self.extras)}"
                self.apply_with(**{block: FILE % ((block,) * 3)})
                if number == 1:
                    ws.run("state", "rm", f"local_file.{block}")
                self.apply_with(**{block: FORGET % block})
            case "sweep from another account":
                self.apply_with(consul=CONSUL, key=KEY)
            case "state mv" if number % 2:
                ws.run("state", "mv", ours, f"{ours}_again")
                self.renamed += 1
                self.edit()
            case "moved block" | "state mv":
                self.renamed += 1
                self.edit()
                ws.run("state", "mv", ours, f"{ours}_again") if name == "state mv" else ws.apply()
            case "named workspace":
                ws.run("workspace", "new", f"named{number}")
            case "use_source":
                folder = HERE / f"version-{os.urandom(4).hex()}"
                folder.mkdir()
                for file, text in self.files().items():
                    (folder / file).write_text(text)
                ws.use_source(folder)
            case "twin":
                self.next_generation()
                twin = ws.twin()
                flags = ["-lock=false"] * (number % 2 and bool(self.server))
                applies = (lambda w=w: w.run("apply", "-auto-approve", "-json", *flags) for w in (ws, twin))
                print([outcome.error for outcome in self.tf.race(*applies)])
            case "failed create" | "failed delete" | "provider crash":
                provider, call = ws.provider("local"), "delete" if name == "failed delete" else "create"
                self.next_generation()
                self.apply_against((provider.crash if name == "provider crash" else provider.fail)(call, nth=number))
            case "failed provisioner":
                self.next_generation()
                ws.apply(vars={"healthy": False})
            case "refused write" if self.server:
                self.next_generation()
                self.apply_against(self.server.fail("POST", status=403))
            case "another party" if self.server:
                self.another_party()
            case "interrupt":
                print(self.start(number).interrupt())
            case "kill the engine":
                print(self.start(number).kill())
            case "engine test":
                ws.run("test")

    def another_party(self):
        folder = HERE / "other"
        folder.mkdir(exist_ok=True)
        settings = "".join(f'{name} = "{value}"\n' for name, value in self.server.settings.items())
        backend = f'terraform {{\n backend "http" {{\n{settings}}}\n}}\n'
        (folder / "main.tf").write_text(backend + ANOTHER % os.environ["CLOUD"])
        for words in (
            ["init", f"-plugin-dir={os.environ['TFH_MIRROR']}"],
            ["apply", "-auto-approve", "-target=local_file.another"],
        ):
            if subprocess.run([self.tf.engine.path, *words], cwd=folder, capture_output=True).returncode:
                return
        (HERE / "another party came").touch()


def test_it(tf):
    sequence = json.loads((HERE / "sequence.json").read_text())
    player = Player(tf, sequence)
    for name, number in sequence["steps"]:
        print(name, number)
        with contextlib.suppress(HarnessError):
            player.play(name, number)
    if sequence["ending"] == "kill pytest in an apply":
        with contextlib.suppress(HarnessError):
            player.start(sequence["steps"][0][1], healthy="exec tail -f /dev/null")
    (HERE / "played").touch()
    if sequence["ending"] == "kill everything":
        for supervisor in psutil.Process().children():
            supervisor.kill()
            supervisor.wait()
    if sequence["ending"] != "teardown":
        os.kill(os.getpid(), signal.SIGKILL)
