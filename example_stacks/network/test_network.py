"""One stack feeds another."""


def test_app_gets_the_network_outputs(tf):
    net = tf.workspace("net")
    app = tf.workspace("app", vars={"subnets": net.ref("subnets")})

    tf.apply_all(app)  # net first; destroyed in reverse
    assert app.outputs["subnets"] == net.outputs["subnets"]


def test_app_can_be_planned_before_the_network_exists(tf):
    net = tf.workspace("net")
    app = tf.workspace("app", vars={"subnets": net.ref("subnets", mock=["pretend"])})

    assert tf.plan_all(app)[app].actions == {'random_pet.server["pretend"]': "create"}


def test_app_on_a_network_that_the_whole_run_shares(tf):
    net = tf.shared("network", "net")  # applied once, also under pytest-xdist
    app = tf.workspace("app", vars={"subnets": net.ref("subnets")})

    app.apply()
    assert len(app.state.select("random_pet.server*")) == 2
