import types

import pytest


@pytest.fixture
def policy(pytestconfig):
    """Gives a function that puts `plan=` and `state=` in force as the two hooks, until the test ends."""
    plugins = []

    def define(**hooks):
        plugins.append(plugin := types.ModuleType(f"policy{len(plugins)}"))
        vars(plugin).update({f"pytest_tfharness_{name}": hook for name, hook in hooks.items()})
        pytestconfig.pluginmanager.register(plugin)

    yield define
    for plugin in plugins:
        pytestconfig.pluginmanager.unregister(plugin)
