"""Ten stacks. Each starts as soon as those that it needs are done."""

NEEDS = {
    "e1": [],
    "d1": ["e1"],
    "c1": [],
    "c2": ["d1"],
    "c3": [],
    "b1": ["c1"],
    "b2": ["c1", "c2"],
    "b3": ["c3"],
    "a1": ["b1", "b2"],
    "a2": ["c1", "b3"],
}


def test_names_flow_through_the_graph(tf):
    stacks = {}
    for name, needs in NEEDS.items():
        upstream = {need: stacks[need].ref("name") for need in needs}
        stacks[name] = tf.workspace("node", name=name, vars={"upstream": upstream})

    results = tf.apply_all(stacks["a1"], stacks["a2"])

    for name, needs in NEEDS.items():
        assert stacks[name].state["random_pet.this"]["keepers"] == {n: stacks[n].outputs["name"] for n in needs}
        for need in needs:
            tf.assert_no_overlap(results[need], results[name])
