"""What a second `--tfh-reuse` run finds."""

import json
import os
import re
import shlex

import pytest

from pytest_tfharness.features.reuse import authors
from tests import tools
from tests.features.reuse.loop import Loop
from tests.project import passed
from tests.staging.projects import survey


def test_a_second_run_applies_only_the_difference_and_a_sweep_leaves_nothing(loop):
    loop.project.write(
        {"stack/gone.tf": 'resource "local_file" "gone" {\nfilename = "${var.cloud}/gone"\ncontent = ""\n}'}
    )
    loop.write("""
        def test_it(tf):
            ws = tf.workspace("stack", vars=given(tf.unique("db")))
            print("ACTIONS", sorted(ws.plan().actions.items()))
            ws.apply()
            assert ws.outputs["name"].startswith("typo")
        """)
    first = loop.run()
    (name,) = set(loop.made) - {"gone"}
    assert "1 failed" in first.stdout
    assert re.search(r'stack "stack", 3 resources, up for \d+s  \(test_it.py::test_it\)', first.stdout), first.stdout

    loop.edit("test_it.py", "typo", "db")
    loop.edit("stack/main.tf", '"first"', '"second"')
    (loop.project.folder / "stack/gone.tf").unlink()
    second = loop.run("-s")
    passed(second)
    assert "ACTIONS [('local_file.gone', 'delete'), ('local_file.it', 'replace')]" in second.stdout
    assert (loop.made, loop.log) == ({name: "second"}, [f"+{name}"])
    assert [row["status"] for row in loop.listed()] == ["reusable"]

    words = shlex.split(second.stdout.partition("until you destroy them:\n")[2].splitlines()[0])
    loop.assert_swept(*words[words.index("--yes") + 1 :])


def test_a_run_without_the_flag_and_a_test_that_opts_out_get_their_own(one_loop):
    one_loop.write("""
        @pytest.fixture
        def ws(tf):
            return tf.workspace("stack", vars=given(tf.unique("of-fixture")))

        def test_kept(tf):
            ws = tf.workspace("stack", vars=given(tf.unique("kept")))
            assert ws.plan().actions["local_file.it"] == "create"
            ws.apply()

        @pytest.mark.tfharness(reuse=False)
        def test_opted_out(ws):
            ws.apply()

        def test_only_plans(ws):
            ws.plan()
        """)
    passed(one_loop.run(), 3)
    kept = one_loop.made
    assert [name[:5] for name in kept] == ["kept-"]

    plain = one_loop.project.pytest("-k", "test_kept")
    passed(plain)
    assert "earlier runs left 1 workspace" in plain.stdout
    assert one_loop.made == kept

    again = one_loop.run()
    assert "1 failed, 2 passed" in again.stdout
    assert '"stack" did not start empty' in again.stdout
    assert len({line for line in one_loop.log if line.startswith("+of-fixture")}) == 2
    one_loop.assert_swept()


@pytest.mark.compat
def test_each_test_parameter_name_and_engine_has_its_own(one_loop):
    one_loop.write("""
        @pytest.fixture(scope="module", params=["x", "y"])
        def size(request):
            return request.param

        @pytest.fixture(scope="module")
        def sized(tf, size):
            tf.shared("base", "stack", vars=given(tf.engine.name))
            ws = tf.workspace("stack", vars=given(tf.unique(size)))
            ws.apply()

        def test_sized(sized):
            pass

        def test_twice(tf):
            for _ in range(2):
                with tf.workspace("stack", vars=given(tf.unique("twice"))) as ws:
                    ws.apply()
        """)
    passed(one_loop.run("-k", "sized", f"--tfh-engine={tools.TOFU}"), 2)
    both = one_loop.run("-k", "twice or x", f"--tfh-engine={tools.TERRAFORM}", f"--tfh-engine={tools.TOFU}")
    passed(both, 4)
    assert sorted(re.findall(r'stack "base" on (\w+),', both.stdout)) == ["opentofu", "terraform"]
    log = one_loop.log
    assert len(one_loop.made) == len(log) == 3 + 2 + 4
    passed(one_loop.run("-k", "twice"))
    assert one_loop.log == log
    one_loop.assert_swept()


@pytest.mark.alternate
def test_graphs_and_shared_stacks_are_taken_up_by_any_worker_and_swept_in_order(loop):
    loop.write("""
        @pytest.fixture(scope="session")
        def base(tf):
            return tf.shared("base", "stack", vars=given("base"))

        @pytest.mark.parametrize("side", "ab")
        def test_graph(tf, base, side):
            net = tf.workspace("stack", vars=given(f"net-{side}", upstream=base.ref("name")))
            app = tf.workspace("stack", vars=given(f"app-{side}", upstream=net.ref("name")))
            tf.apply_all(app)
        """)
    passed(loop.run("-n2"), 2)
    passed(loop.run("-k", "b]"))
    passed(loop.run("-n2"), 2)
    assert sorted(loop.log) == ["+app-a", "+app-b", "+base", "+net-a", "+net-b"]

    loop.assert_swept(*(row["id"] for row in loop.listed() if row["name"] == "base"))
    at = loop.log.index
    assert all(at(f"-app-{side}") < at(f"-net-{side}") < at("-base") for side in "ab")


@pytest.mark.parametrize("upstream", ['tf.workspace("stack", name="net", vars=given("net")).apply()', "shared(tf)"])
def test_a_stack_that_an_edit_puts_in_front_is_swept_last_even_after_a_run_that_stops_halfway(one_loop, upstream):
    one_loop.write("""
        def shared(tf):
            tf.shared("net", "stack", vars=given("net"))

        def test_it(tf):
            # upstream
            tf.workspace("stack", name="db", vars=given("db")).apply()
            assert "STOP" not in os.environ
            tf.workspace("stack", name="app", vars=given("app")).apply()
        """)
    passed(one_loop.run())
    one_loop.edit("test_it.py", "# upstream", upstream)
    passed(one_loop.run())
    assert "1 failed" in one_loop.run(env={"STOP": "1"}).stdout

    one_loop.assert_swept()
    assert one_loop.log == ["+db", "+app", "+net", "-app", "-db", "-net"]


def test_a_secret_that_another_stack_has_since_replaced_is_still_masked(one_loop):
    database = 'variable "n" {}\noutput "password" {\nvalue = "hunter-${var.n}-word"\nsensitive = true\n}\n'
    one_loop.project.write({"db/main.tf": database + 'resource "terraform_data" "it" {}'})
    one_loop.write("""
        def test_it(tf):
            db = tf.workspace("db", vars={"n": os.environ["N"]})
            db.apply()
            app = tf.workspace("stack", vars=given("app", upstream=db.ref("password")))
            assert os.environ["N"] == "1", app.state["terraform_data.slow"]["input"]["upstream"]
            app.apply()
        """)
    passed(one_loop.run(env={"N": "1"}))
    one_loop.run(env={"N": "2"})
    assert "AssertionError: (sensitive)" in one_loop.run(env={"N": "2"}).stdout


def test_an_edit_that_turns_a_dependency_round_turns_the_sweep_round(one_loop):
    one_loop.write("""
        def test_it(tf):
            first, second = "ab"
            need = tf.workspace("stack", name=first, vars=given(first))
            tf.apply_all(tf.workspace("stack", name=second, vars=given(second, upstream=need.ref("name"))))
        """)
    passed(one_loop.run())
    one_loop.edit("test_it.py", '"ab"', '"ba"')
    passed(one_loop.run())
    one_loop.assert_swept()
    assert one_loop.log == ["+a", "+b", "-a", "-b"]


def test_workers_that_set_one_fixture_up_together_each_get_a_copy(one_loop):
    one_loop.write("""
        @pytest.fixture(scope="module")
        def cluster(tf):
            ws = tf.workspace("stack", vars=given(tf.unique("cluster")))
            ws.apply()
            tf.eventually(lambda: sum(name.startswith("cluster") for name in os.listdir(CLOUD)) == 2, timeout=120)
            return ws.outputs["name"]

        @pytest.mark.parametrize("side", "ab")
        def test_on_it(tf, cluster, side):
            ws = tf.workspace("stack", vars=given(tf.unique(side), upstream=cluster))
            assert "update" not in ws.plan().actions.values(), "it was built on the other copy"
            ws.apply()
        """)
    passed(one_loop.run("-n2"), 2)
    passed(one_loop.run(), 2)
    assert sum(line.startswith("+cluster") for line in one_loop.log) == 2
    one_loop.assert_swept()


def test_what_the_stack_wrote_stays_and_a_broken_edit_loses_nothing(one_loop):
    extra = 'resource "local_file" "key" {\nfilename = "${path.module}/out/key"\ncontent = file("seed.txt")\n}'
    one_loop.project.write({"stack/extra.tf": extra, "stack/seed.txt": "1", "stack/notes.txt": ""})
    one_loop.write("""
        def test_it(tf):
            ws = tf.workspace("stack", vars=given("it"))
            if os.environ.get("PYTEST_AGAIN"):
                assert ws.plan().empty
                assert not (ws.path / "notes.txt").exists() and not list(ws.path.glob("by_test*"))
            else:
                (ws.path / "by_test.tf").write_text("locals {}")
                (ws.path / "by_test").mkdir()
                ws.apply()
                (ws.path / "by_test.txt").touch()
        """)
    passed(one_loop.run())
    (one_loop.project.folder / "stack/notes.txt").unlink()
    one_loop.edit("stack/extra.tf", "resource", "{ resource")
    assert "extra.tf:1" in one_loop.run().stdout
    one_loop.edit("stack/extra.tf", "{ resource", "resource")
    for _ in range(3):
        passed(one_loop.run(env={"PYTEST_AGAIN": "1"}))
    (entry,) = one_loop.project.workspaces()
    # The copy that was applied, the last one and this one.
    assert len(list(entry.parent.glob("tree*"))) == 3
    one_loop.assert_swept()


@pytest.mark.alternate
def test_no_edit_makes_the_engine_skip_a_destroy_time_provisioner(loop):
    def block(name, create="true"):
        log = loop.project.folder / "cloud.log"
        return f"""
        resource "terraform_data" "{name}" {{
          input = "{name[0]}"
          provisioner "local-exec" {{ command = "echo +{name[0]} >> {log}; {create}" }}
          provisioner "local-exec" {{
            when    = destroy
            command = "echo -{name[0]} >> {log}"
          }}
        }}
        """

    def call(name):
        return f'module "{name}" {{ source = "./inner" }}\n'

    first = block("edited") + block("dropped") + block("moved") + block("tainted", "false") + call("a") + call("b")
    loop.project.write({"stack/main.tf": first, "stack/inner/main.tf": block("inner")})
    loop.write("def test_it(tf):\n    tf.workspace('stack').apply()")
    assert "1 failed" in loop.run().stdout
    edited = block("edited").replace("+e", "+E").replace("-e >>", "-E >>")
    moved = "moved {\nfrom = terraform_data.moved\nto = terraform_data.moved_here\n}\n"
    loop.project.write({"stack/main.tf": block("moved_here") + moved + block("tainted") + call("a") + edited})
    passed(result := loop.run())
    assert re.search("destroyed first, to run a destroy-time provisioner: .*terraform_data.tainted", result.stdout)
    assert sorted(loop.log[6:]) == ["+E", "+t", "-d", "-e", "-i", "-t"]
    loop.assert_swept()


def test_a_provisioners_script_runs_as_it_was_before_an_edit(one_loop):
    stack = """
    resource "terraform_data" "it" {
      provisioner "local-exec" { command = "sh ${path.module}/bin/host.sh +" }
      provisioner "local-exec" {
        when        = destroy
        working_dir = "${path.module}/bin"
        command     = "sh down.sh"
      }
    }
    """
    script = f"echo $1old >> {one_loop.project.folder}/cloud.log"
    one_loop.project.write({"stack/main.tf": stack, "stack/bin/host.sh": script, "stack/bin/down.sh": "sh host.sh -"})
    one_loop.write("def test_it(tf):\n    tf.workspace('stack').apply()")
    passed(one_loop.run())
    one_loop.edit("stack/bin/host.sh", "$1old", "$1new")
    for _ in range(2):
        passed(one_loop.run())
    one_loop.assert_swept()
    assert one_loop.log == ["+old", "-old", "+new", "-new"]


def test_what_the_stack_adds_to_a_file_of_the_source_stays_until_the_user_edits_that(one_loop):
    stack = 'resource "terraform_data" "it" {\nprovisioner "local-exec" { command = "echo made >> ids.txt" }\n}'
    one_loop.project.write({"stack/main.tf": stack, "stack/ids.txt": "start\n"})
    one_loop.write("""
        def test_it(tf):
            ws = tf.workspace("stack")
            ws.apply()
            assert (ws.path / "ids.txt").read_text().split() == os.environ["PYTEST_IDS"].split()
        """)
    for _ in range(3):
        passed(one_loop.run(env={"PYTEST_IDS": "start made"}))
    one_loop.edit("stack/ids.txt", "start", "edited")
    passed(one_loop.run(env={"PYTEST_IDS": "edited"}))


@pytest.mark.alternate
def test_a_data_file_that_a_provisioner_reads_counts_as_its_edit_and_other_edits_do_not(loop):
    log = loop.project.folder / "cloud.log"
    stack = f"""
    resource "terraform_data" "it" {{
      provisioner "local-exec" {{ command = "echo +$(cat name.txt data/*) >> {log}" }}
      provisioner "local-exec" {{
        when    = destroy
        command = "echo -$(cat name.txt data/*) >> {log}"
      }}
    }}
    """
    loop.project.write({"stack/main.tf": stack, "stack/name.txt": "one", "data/suffix": ""})
    loop.write("""
        import shutil

        def test_it(tf):
            ws = tf.workspace("stack")
            ws.plan()
            # This fails if the folder is still there, and it keeps the times of the originals.
            shutil.copytree(pathlib.Path(__file__).parent / "data", ws.path / "data")
            ws.apply()
        """)
    passed(loop.run())
    loop.edit("test_it.py", "ws.apply()", "assert ws.apply()")
    loop.project.write({"stack/more.tf": 'resource "terraform_data" "more" {}'})
    passed(loop.run())
    assert loop.log == ["+one"]

    loop.edit("stack/name.txt", "one", "two")
    passed(result := loop.run())
    assert "name.txt was edited, and the destroy-time provisioner of terraform_data.it could read it" in result.stdout
    loop.assert_swept()
    assert loop.log == ["+one", "-one", "+two", "-two"]


def test_a_copy_that_an_earlier_release_left_is_taken_up_with_its_files(one_loop):
    key = 'resource "local_file" "key" {\nfilename = "${path.module}/key"\ncontent = ""\n}'
    one_loop.project.write({"stack/key.tf": key, "stack/data.txt": ""})
    one_loop.write("""
        def test_it(tf):
            ws = tf.workspace("stack", vars=given("it"))
            assert ws.plan().empty if os.environ.get("PYTEST_AGAIN") else ws.apply()
        """)
    passed(one_loop.run())
    (path,) = one_loop.project.workspaces()
    tree, entry, placed = path.parent / "tree", json.loads(path.read_text()), {}
    for place, listed in authors.last_listed(tree).files.items():
        if listed.author == "source":
            folder, name = (place, None) if listed.content == authors.FOLDER else os.path.split(place)
            placed.setdefault(folder, []).extend(filter(None, [name]))
    (tree / authors.LISTING_FILE).unlink()
    (tree / authors.PLACED_FILE).write_text(json.dumps({"version": 1, "placed": placed}))
    provisioned = {block: {"": inputs[""]} for block, inputs in entry["features"]["reuse"]["provisioned"].items()}
    entry["features"]["reuse"] |= {"provisioned": provisioned, "since": 1.0, "busy": [[2.0, None]], "changed": []}
    path.write_text(json.dumps(entry))

    passed(one_loop.run(env={"PYTEST_AGAIN": "1"}))
    assert one_loop.log == ["+it"]
    one_loop.assert_swept()


def test_an_update_in_place_and_a_forgotten_resource_are_pointed_out(one_loop):
    one_loop.write("""
        def test_it(tf):
            ws = tf.workspace("stack", vars=given("it", upstream="one"))
            ws.apply()
            if ws.vars["upstream"] == "two":
                ws.run("state", "rm", "local_file.it")
        """)
    passed(one_loop.run())
    one_loop.edit("test_it.py", '"one"', '"two"')
    passed(result := one_loop.run())
    assert "terraform_data.slow was updated in place, so no provisioner ran" in result.stdout
    assert "is not kept for reuse, since it dropped local_file.it from its state" in result.stdout
    assert (one_loop.log, one_loop.made) == (["+it", "-it"], {})


def test_what_depends_on_a_dropped_provisioner_is_not_destroyed_with_it(one_loop):
    one_loop.project.write({"stack/db.tf": 'resource "random_pet" "db" { depends_on = [terraform_data.slow] }'})
    one_loop.write("def test_it(tf):\n    tf.workspace('stack', vars=given('it')).apply()")
    passed(one_loop.run())
    one_loop.project.write({"stack/db.tf": 'resource "random_pet" "db" {}'})
    one_loop.edit("stack/main.tf", "slow", "renamed")
    assert "random_pet.db depends on terraform_data.slow, and would go with it" in one_loop.run().stdout
    assert one_loop.log == ["+it"]
    one_loop.assert_swept()


def test_a_provisioner_that_a_replacement_would_skip_is_not_kept(one_loop):
    one_loop.edit("stack/main.tf", '"slow" {', '"slow" {\n  lifecycle { create_before_destroy = true }')
    one_loop.write("def test_it(tf):\n    tf.workspace('stack', vars=given('it')).apply()")
    passed(result := one_loop.run())
    assert "since terraform_data.slow has both create_before_destroy and a destroy-time provisioner" in result.stdout
    assert one_loop.log == ["+it", "-it"]


def test_a_test_that_brings_a_state_of_its_own_is_not_reused(one_loop):
    one_loop.write("""
        EMPTY = '{"version": 4, "serial": 1, "lineage": "another", "resources": []}'

        def test_in_files(tf):
            tf.workspace("stack", name="given", vars=given("a"), files={"terraform.tfstate": EMPTY}).apply()

        def test_written(tf):
            ws = tf.workspace("stack", name="written", vars=given("b"))
            (ws.path / "terraform.tfstate").write_text(EMPTY)
            ws.apply()
        """)
    passed(result := one_loop.run(), 2)
    assert 'stack "given" is not kept for reuse, since files= gives it a state' in result.stdout
    assert 'stack "written" is not kept for reuse, since the test writes its state' in result.stdout
    assert (one_loop.made, one_loop.project.workspaces()) == ({}, [])


def test_a_stack_on_a_state_server_and_what_needs_it_are_destroyed_as_usual(one_loop):
    one_loop.write("""
        def test_it(tf):
            served = tf.workspace("stack", name="served", vars=given("served"), backend=tf.state_server())
            tf.apply_all(tf.workspace("stack", name="app", vars=given("app", upstream=served.ref("name"))))
        """)
    result = one_loop.run()
    passed(result)
    assert one_loop.log == ["+served", "+app", "-app", "-served"]
    assert 'stack "served" is not kept for reuse, since its state server ends with the run' in result.stdout
    assert 'stack "app" is not kept for reuse, since it needs "served"' in result.stdout
    assert one_loop.project.workspaces() == []


def test_a_stack_that_imports_is_not_kept_since_an_edit_could_destroy_the_import(one_loop):
    imports = 'import {\nto = terraform_data.theirs\nid = "real"\n}\nresource "terraform_data" "theirs" {}'
    one_loop.project.write({"stack/imports.tf": imports})
    one_loop.write("""
        def test_it(tf):
            base = tf.workspace("stack", name="base", vars=given("base"))
            tf.apply_all(tf.workspace("stack", name="app", exclude="imports.tf", vars=given("app"), needs=base))
        """)
    result = one_loop.run()
    passed(result)
    assert 'stack "base" is not kept for reuse, since it holds terraform_data.theirs' in result.stdout
    assert (one_loop.log, one_loop.project.workspaces()) == (["+base", "+app", "-app", "-base"], [])

    kept = one_loop.run("--tfh-keep=always")
    assert "the next run will refuse it, since it holds terraform_data.theirs" in kept.stdout


def test_paths_into_the_project_lead_into_the_copy_through_a_reuse_and_a_sweep(one_project):
    stack = """
        variable "deep" {}
        variable "default" {}
        variable "once" {}
        resource "local_file" "it" {
          filename = var.deep.files[0]
          content  = "${file(var.default)} ${file(var.once)}"
          provisioner "local-exec" {
            when    = destroy
            command = "mv $MOVED $OUTSIDE"
          }
        }
        """
    test = """
        import pathlib, pytest
        DATA = pathlib.Path(__file__).parent / "data"

        @pytest.fixture
        def tf_defaults():
            return {"vars": {"default": DATA / "a"}, "env": {"MOVED": DATA / "c", "OUTSIDE": DATA.parents[1] / "moved"}}

        def test_it(tf):
            ws = tf.workspace("stack", vars={"deep": {"files": [DATA / "made"]}})
            print(ws.plan(vars={"once": DATA / "b"}).actions or "no change")
            ws.apply(vars={"once": DATA / "b"})
            assert (ws.path / "../data/made").read_text() == "a b"
            assert ws.twin().plan(vars={"once": DATA / "b"}).empty
        """
    data = {f"data/{name}": name for name in ("a", "b", "c", "made")}
    one_project.write({"stack/main.tf": stack, "test_it.py": test, **data})
    before, moved = survey(one_project.folder / "data"), one_project.folder.parent / "moved"
    passed(one_project.pytest("--tfh-reuse"))
    passed(again := one_project.pytest("--tfh-reuse", "-s"))
    assert "no change" in again.stdout
    env = {"MOVED": str(one_project.folder / "data/c"), "OUTSIDE": str(moved)}
    swept = one_project.tfharness("sweep", "--yes", env=env)
    assert swept.returncode == 0, swept.stdout
    assert (moved.read_text(), survey(one_project.folder / "data")) == ("c", before)


def test_a_bug_in_a_teardown_fails_the_run_and_a_sweep_finishes_the_job(one_project):
    loop = Loop(one_project)
    # The supervisor is another process, which only Python's own start-up can reach into.
    bug = """
    import sys
    if "run_supervisor" in " ".join(sys.orig_argv):
        from pytest_tfharness.features.reuse.supervised import SupervisedReuse
        whole = SupervisedReuse.stays_up
        SupervisedReuse.stays_up = lambda self, report: 1 / 0 if report.name == "app" else whole(self, report)
    """
    one_project.write({"../site/sitecustomize.py": bug})
    loop.write("""
        def test_it(tf):
            net = tf.workspace("stack", name="net", vars=given("net"))
            tf.apply_all(tf.workspace("stack", name="app", vars=given("app"), needs=net))
        """)
    path = f"{one_project.folder.parent / 'site'}:{one_project.env.get('PYTHONPATH', '')}"
    result = loop.run(env={"PYTHONPATH": path})

    assert result.returncode == 1
    assert 'teardown of stack "app" left 2 resources' in result.stdout
    assert "ZeroDivisionError" in result.stdout
    assert {row["name"]: row["status"] for row in loop.listed()} == {"app": "failed", "net": "reusable"}
    loop.assert_swept()
    assert loop.log == ["+net", "+app", "-app", "-net"]
