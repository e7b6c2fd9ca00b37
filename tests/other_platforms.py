"""Off x86 Linux, the tests that need what the machine lacks are skipped. On it, as in CI, a missing tool fails them."""

import platform
import re
import shutil
import sys

import pytest

# What is needed, and a pattern for the ids of the tests that need it.
NEEDS = {
    "terragrunt": r"terragrunt|_units\.py|test_random_projects|test_only_the_users_own_text_is_credited",
    "vault": r"forum/|test_a_provider_configured_from_another_resources_output",
    "etcd": r"forum/",
    "kube-apiserver": r"forum/",
    "conftest": r"test_docs\.py::test_the_examples_pass.*policies\.md",
    "dlv": r"relay/test_debugging\.py",
    # For mount namespaces and seccomp, and because on macOS Go takes no certificate from SSL_CERT_FILE.
    "Linux": r"test_full_disk\.py|test_confinement\.py|engine/test_registries\.py",
}


def is_here(need):
    from tests import tools

    if need == "Linux":
        return sys.platform == "linux"
    return bool(shutil.which(need)) or (need == "terragrunt" and tools.TERRAGRUNT.exists())


def pytest_collection_modifyitems(items):
    if (sys.platform, platform.machine()) == ("linux", "x86_64"):
        return
    for need in (need for need in NEEDS if not is_here(need)):
        for item in items:
            if re.search(NEEDS[need], item.nodeid):
                item.add_marker(pytest.mark.skip(reason=f"it needs {need}"))
