from tests.project import passed

TEST = """
def test_it(tf):
    hcl = 'variable "unmarked" {}\\nresource "local_file" "it" {\\nfilename = "made"\\ncontent = 1\\n}'
    ws = tf.workspace(hcl=hcl, env={"OTHER": "in-the-environment"})
    ws.run("apply", "-auto-approve", "-var", "unmarked=in-a-flag")
"""


def test_the_log_has_each_command_and_what_was_swallowed_and_no_value(one_project):
    one_project.write({"test_it.py": TEST})
    passed(result := one_project.pytest("--tfh-debug=debug.log", "-rP"))
    assert "swallowed" not in result.stdout
    log = (one_project.folder / "debug.log").read_text()

    assert all(words in log for words in ("apply starts", "apply exited with 0", "destroy exited with 0", "swallowed"))
    assert "in-a-flag" not in log
    assert "in-the-environment" not in log


def test_a_log_that_cannot_be_written_is_a_usage_error(one_project):
    one_project.write({"test_it.py": TEST})
    result = one_project.pytest("--tfh-debug=absent/debug.log")
    assert (result.returncode, "cannot write the debug log" in result.stdout) == (4, True)
