"""Which stacks are inert: all that they make exists only in their state. Only what is listed here counts."""

from __future__ import annotations

from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.journal.created import provider_in
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.model.state import State
from pytest_tfharness.offline.decision import CONNECTING, is_local

_BUILTIN = "terraform.io/builtin/terraform"
# The local providers that only calculate or wait.
_PROVIDERS = {"cloudinit", "null", "random", "time", "tls"}
# The types of the others that leave nothing for a destroy to remove, and run no program.
_TYPES = {"data.archive_file", "data.local_file", "data.local_sensitive_file", "data.template_file"}


def is_inert(entry: Entry, configuration: Configuration, state: State) -> bool:
    """It goes by the providers' addresses, so the caller must know that the user has supplied none of them."""
    uses = {(provider, kind) for provider, kinds in configuration.types.items() for kind in kinds}
    stored = (block for block in state.raw.get("resources") or () if block["mode"] == "managed")
    uses |= {(provider_in(block.get("provider", "")), block["type"]) for block in stored}
    return all(entry.is_mocked(provider, kind) or _only_calculates(provider, kind) for provider, kind in uses)


def _only_calculates(provider: str, kind: str) -> bool:
    if not is_local(provider):
        return (provider, kind) == (_BUILTIN, "terraform_data")
    return kind in _TYPES or (provider.rpartition("/")[2] in _PROVIDERS and kind not in CONNECTING)


def acts_on_destroy(configuration: Configuration, state: State) -> bool:
    """Whether a destroy of inert objects might still run something, wait, or fail on a condition."""
    modules = configuration.modules
    blocks = (inner for module in modules for outer in module.blocks for inner in outer.walk())
    return (
        bool(configuration.destroy_provisioners)
        or any(block.type in ("action", "precondition", "postcondition") for block in blocks)
        or any(block.children("provisioner") for module in modules for block in module.all("removed"))
        or any(found.type == "time_sleep" and found.get("destroy_duration") for found in state.values())
    )
