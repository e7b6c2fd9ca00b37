"""Prove that a new version of a module keeps what the old one made."""


def test_the_rename_keeps_the_pet(tf):
    ws = tf.workspace("v1")
    ws.apply()
    name = ws.state["random_pet.server"]["id"]

    ws.use_source("v2")  # or use_source("v2", git_ref="main")
    plan = ws.plan()
    plan.assert_no_destroys()
    assert plan.moved == {"random_pet.server": "random_pet.web"}

    ws.apply(plan)
    assert ws.state["random_pet.web"]["id"] == name
