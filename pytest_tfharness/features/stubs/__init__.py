"""`stubs=`: outputs of the test's own in place of a module call, and `ws.stub_inputs`."""
