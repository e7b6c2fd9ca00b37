"""Start here: plan a stack, apply it and check it. It is destroyed when the test ends, however it ends."""

from pytest_tfharness import UNKNOWN


def test_pet(tf):
    ws = tf.workspace(".", vars={"length": 3})  # a throwaway copy of the folder beside this file

    plan = ws.plan()  # init happens when it is needed
    assert plan.actions == {"random_pet.name": "create"}
    assert plan.outputs["name"] is UNKNOWN

    ws.apply(plan)
    assert ws.state["random_pet.name"]["length"] == 3
    assert ws.outputs["name"].count("-") == 2
    ws.assert_idempotent()


def test_a_longer_name_replaces_the_pet(tf):
    ws = tf.workspace(".")
    ws.apply()

    change = ws.plan(vars={"length": 4})["random_pet.name"]
    assert change.action == "replace"
    assert change.replace_paths == [["length"]]


def test_an_empty_name_is_refused(tf):
    ws = tf.workspace(".", vars={"length": 0})
    with ws.expect_failure("at least one word", address="var.length"):
        ws.plan()
