"""`ws.provider(name)`: seeing a provider's calls and faulting them, as a test does."""

import contextlib

import psutil
import pytest

from pytest_tfharness import CleanupFailed, Harness, ProviderCrashed, TerraformError, UsageError
from tests import tools
from tests.project import passed, until
from tests.relay.rig import PET, binary_of

pytestmark = pytest.mark.alternate

CHAIN = """
resource "random_pet" "first" {}
resource "random_integer" "between" {
  min = 1
  max = length(random_pet.first.id)
}
resource "random_pet" "second" {
  prefix = random_integer.between.id
}
"""


def changes(provider):
    return [(call.action, call.resource_type) for call in provider.calls if call.method == "ApplyResourceChange"]


def test_calls_say_what_was_asked_of_one_provider_in_one_workspace_and_for_how_long(tf):
    ws = tf.workspace(hcl=CHAIN + 'resource "time_sleep" "nap" {\n  create_duration = "100ms"\n}')
    other = tf.workspace(hcl=PET)
    assert ws.provider("random").calls == []
    result = ws.apply()

    assert changes(ws.provider("hashicorp/random")) == [
        ("create", "random_pet"),
        ("create", "random_integer"),
        ("create", "random_pet"),
    ]
    [nap] = [call for call in ws.provider("time").calls if call.action == "create"]
    assert nap.duration >= 0.1
    assert result.started < nap.started < nap.ended < result.ended
    assert other.provider("random").calls == []


def test_a_hold_stops_the_nth_call_of_its_type_until_the_block_ends(tf):
    ws = tf.workspace(hcl=CHAIN)
    with ws.provider("random").hold("create", "random_pet", nth=2) as held:
        assert not held.sprung
        apply = ws.start_apply()
        held.wait()
        apply.wait_for("apply_complete", "random_integer.between")
        assert held.sprung
        assert apply.running
        assert len(changes(ws.provider("random"))) == 3
    assert apply.wait().ok
    assert len(ws.state) == 3


def test_a_failure_strikes_its_type_once(tf):
    ws = tf.workspace(hcl=CHAIN)
    ws.provider("random").fail("create", "random_integer", message='no "quota" é')
    with pytest.raises(TerraformError, match='no "quota" é') as failed:
        ws.apply()
    assert [error.address for error in failed.value.diagnostics] == ["random_integer.between"]
    assert list(ws.state) == ["random_pet.first"]
    assert ws.apply().ok


def test_a_call_can_be_named_as_either_protocol_names_it(one_tf):
    ws = one_tf.workspace(hcl=PET)
    for name in ("Configure", "ConfigureProvider", "configure"):
        ws.provider("random").fail(name, message=f"refused {name}")
        with pytest.raises(TerraformError, match=f"refused {name}"):
            ws.plan()


def test_a_crash_names_its_culprit_and_teardown_removes_the_rest(tf, tmp_path):
    hcl = """
    variable "folder" {}
    resource "local_file" "first" {
      filename = "${var.folder}/first"
      content  = "1"
    }
    resource "local_file" "second" {
      filename = "${local_file.first.filename}-second"
      content  = "2"
    }
    """
    with tf.workspace(hcl=hcl, vars={"folder": tmp_path}) as ws:
        ws.provider("local").crash("create", "local_file", nth=2)
        with pytest.raises(ProviderCrashed, match=r"local_file\.second") as crashed:
            ws.apply()
        assert [path.name for path in tmp_path.iterdir()] == ["first"]
    error = crashed.value
    assert (error.provider, error.version) == (address_of(tf, "local"), "2.9.0")
    assert (error.culprit, error.bystanders) == ("local_file.second", [])
    assert list(tmp_path.iterdir()) == []


def address_of(tf, name):
    return f"registry.{'opentofu.org' if tf.engine.name == 'opentofu' else 'terraform.io'}/hashicorp/{name}"


def test_a_crash_on_refresh_tells_the_culprit_from_a_bystander(tf):
    ws = tf.workspace(hcl=PET + 'resource "random_uuid" "b" {}')
    ws.apply()
    ws.provider("random").crash("read", "random_uuid")
    with pytest.raises(ProviderCrashed, match=r"while refreshing random_uuid\.b") as crashed:
        ws.plan()
    assert crashed.value.culprit == "random_uuid.b"
    assert set(crashed.value.bystanders) <= {"random_pet.a"}
    assert ws.plan().empty


@pytest.mark.parametrize("mode", ["relay", "native"])
def test_a_provider_that_dies_is_a_crash_in_both_modes_and_nothing_leaks(engine_path, mode, tmp_path):
    hcl = """
    variable "file" {}
    resource "local_file" "bystander" {
      filename = var.file
      content  = "1"
    }
    data "external" "fatal" {
      program = ["sh", "-c", "kill -9 $PPID", local_file.bystander.id]
    }
    """
    with Harness(engine=engine_path, providers=mode) as tf:
        ws = tf.workspace(hcl=hcl, vars={"file": tmp_path / "bystander"})
        with pytest.raises(ProviderCrashed) as crashed:
            ws.apply()
        assert (crashed.value.provider, crashed.value.version) == (address_of(tf, "external"), "2.4.0")
        assert crashed.value.culprit == "data.external.fatal"
        assert (tmp_path / "bystander").exists()
    assert not (tmp_path / "bystander").exists()


def test_teardown_reports_a_create_that_a_crash_cut_short_and_removes_the_rest(engine_path, tmp_path, own_home):
    hcl = """
    variable "file" {}
    resource "local_file" "bystander" {
      filename = var.file
      content  = "1"
    }
    resource "time_sleep" "culprit" {
      create_duration = "1h"
      depends_on      = [local_file.bystander]
    }
    """

    def crash(ws):
        apply = ws.start_apply()
        until(lambda: changes(ws.provider("time")), "the create")
        for process in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if "terraform-provider-time" in process.exe() and process.cwd() == str(ws.path):
                    process.kill()
        with pytest.raises(ProviderCrashed, match=r"time_sleep\.culprit"):
            apply.wait_for("apply_complete", "time_sleep.culprit")

    with pytest.raises(CleanupFailed) as failed, Harness(engine=engine_path) as tf:
        crash(tf.workspace(hcl=hcl, vars={"file": tmp_path / "bystander"}))
    assert failed.value.addresses == ["time_sleep.culprit"]
    assert not (tmp_path / "bystander").exists()


def test_a_fault_that_never_sprang_does_not_strike_teardown(one_tf):
    with one_tf.workspace(hcl=PET) as ws:
        ws.apply()
        held = ws.provider("random").hold("delete")
    assert (ws.path.exists(), held.sprung) == (False, False)


def test_waiting_ends_with_the_command_that_should_have_sprung_the_fault(one_tf):
    ws = one_tf.workspace(hcl='resource "random_pet" "a" {\n  length = "long"\n}')
    held = ws.provider("random").hold("create")
    with pytest.raises(AssertionError, match=r"no create call to .*random came in"):
        held.wait(0.01)
    ws.start_apply()
    with pytest.raises(TerraformError, match=r"(?s)apply failed .* before any create call.*a number is required"):
        held.wait("1h")
    held.release()
    with pytest.raises(AssertionError, match="before the fault was released"):
        held.wait("1h")


def test_waiting_outlasts_the_earlier_commands_of_another_thread(one_tf):
    ws = one_tf.workspace(hcl=PET)
    held = ws.provider("random").hold("delete")
    outcomes = one_tf.race(lambda: (ws.plan(), ws.apply(), ws.destroy()), lambda: (held.wait(), held.release()))
    assert [outcome.error for outcome in outcomes] == [None, None]


@pytest.mark.parametrize("effect", ["hold", "fail", "crash"])
def test_a_fault_that_could_never_spring_is_refused(one_tf, effect):
    arm = getattr(one_tf.workspace(hcl=PET + 'resource "null_resource" "b" {}').provider("random"), effect)
    for args, options, complaint in [
        (["create", "random_pte"], {}, 'Did you mean "random_pet"'),
        (["create", "random_pet.a"], {}, 'Did you mean "random_pet"'),
        (["create", "null_resource"], {}, 'no type "null_resource" from .*/random'),
        (["craete"], {}, 'Did you mean "create"'),
        (["ReadResuorce"], {}, 'Did you mean "ReadResource"'),
        (["configure", "random_pet"], {}, "is for no resource type"),
        (["create"], {"nth": 0}, "nth"),
    ]:
        with pytest.raises(UsageError, match=complaint):
            arm(*args, **options)


def test_a_type_in_a_child_module_or_only_in_the_state_can_be_faulted(one_tf):
    files = {"main.tf": 'module "child" {\n  source = "./child"\n}\n', "child/main.tf": PET}
    ws = one_tf.workspace(files={**files, "gone.tf": 'resource "random_uuid" "b" {}'})
    ws.provider("random").fail("create", "random_pet")
    assert not ws.apply(check=False)
    ws.apply()
    (ws.path / "gone.tf").unlink()
    ws.provider("random").fail("delete", "random_uuid")
    with pytest.raises(TerraformError, match="injected failure"):
        ws.apply()


def test_faults_and_calls_are_refused_when_the_relay_is_off():
    with Harness(engine=tools.TERRAFORM, providers="native") as tf:
        random = tf.workspace(hcl=PET).provider("random")
        for use in (lambda _: random.calls, random.hold, random.fail, random.crash):
            with pytest.raises(UsageError, match="runs natively"):
                use("create")


@pytest.mark.parametrize(
    ("options", "why"),
    [({"env": {"TF_LOG": "error"}}, "TF_LOG"), ({"dev_overrides": {"random": binary_of("random")}}, "dev_overrides")],
)
def test_a_fault_on_a_provider_that_turns_out_native_stops_the_command(one_tf, options, why):
    ws = one_tf.workspace(hcl=PET, **options)
    with ws.provider("random").fail("create") as fault, pytest.raises(UsageError, match=f"runs natively: {why}"):
        ws.apply()
    assert not fault.sprung
    assert not ws.state
    ws.apply()
    with pytest.raises(UsageError, match=f"runs natively: {why}"):
        ws.provider("random").fail("delete")


def test_verbose_output_gives_each_reason_for_running_natively(one_project):
    one_project.write(
        {
            "pet/main.tf": PET,
            "nested/main.tf": PET.replace("{}", '{\n  provisioner "local-exec" { command = "terraform version" }\n}'),
            "test_it.py": f"""
                import shutil

                def test_it(tf):
                    tf.workspace("pet", env={{"TF_LOG": "error"}}).validate()
                    tf.workspace("pet", dev_overrides={{"random": {binary_of("random")!r}}}).validate()
                    tf.workspace("pet", reattach=tf.start_provider("random", {binary_of("random")!r})).validate()
                    tf.workspace("nested").validate()
                    ws = tf.workspace("pet")
                    ws.run("providers", "schema", "-json")

                def test_plain(tf):
                    tf.workspace("pet").validate()
                """,
        }
    )
    passed(result := one_project.pytest("-v", "test_it.py::test_it"))
    prefix = "registry.terraform.io/hashicorp/random ran natively: "
    reasons = [line.partition(prefix)[2] for line in result.stdout.splitlines() if prefix in line]
    expected = ["TF_LOG is set", "dev_overrides", "reattached", "runs an engine", "`providers schema`"]
    assert len(reasons) == len(expected), result.stdout
    assert all(part in reason for part, reason in zip(expected, reasons, strict=True)), reasons

    assert "natively" not in one_project.pytest("-v", "-k", "plain").stdout
    assert "natively" not in one_project.pytest("-k", "plain", "--tfh-providers=native").stdout
    assert f"{prefix}--tfh-providers is native" in one_project.pytest("-vk", "plain", "--tfh-providers=native").stdout
