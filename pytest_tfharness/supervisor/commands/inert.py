"""Which stacks are inert: all that they make exists only in their state. Only what is listed here counts."""

from __future__ import annotations

from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.journal.created import provider_in
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.model.state import State
from pytest_tfharness.offline.decision import is_local

_BUILTIN = "terraform.io/builtin/terraform"
# The types of the local providers that leave nothing for a destroy to remove, and run no program. Each is named, since
# a later release, or a user's own build in a mirror, may add one that does.
_TYPES = {
    *(f"random_{name}" for name in ("bytes", "id", "integer", "password", "pet", "shuffle", "string")),
    *("random_uuid", "random_uuid4", "random_uuid7"),
    *("time_offset", "time_rotating", "time_sleep", "time_static"),
    *("tls_cert_request", "tls_locally_signed_cert", "tls_private_key", "tls_self_signed_cert", "data.tls_public_key"),
    *("ephemeral.random_bytes", "ephemeral.random_password", "ephemeral.tls_private_key", "ephemeral.tls_public_key"),
    *("null_resource", "data.null_data_source", "cloudinit_config", "data.cloudinit_config"),
    *("data.archive_file", "data.local_file", "data.local_sensitive_file", "data.template_file"),
}


def is_inert(entry: Entry, configuration: Configuration, state: State) -> bool:
    """It goes by the providers' addresses, so the caller must know that the user has supplied none of them."""
    uses = {(provider, kind) for provider, kinds in configuration.types.items() for kind in kinds}
    stored = (block for block in state.raw.get("resources") or () if block["mode"] == "managed")
    uses |= {(provider_in(block.get("provider", "")), block["type"]) for block in stored}
    return all(entry.is_mocked(provider, kind) or _only_calculates(provider, kind) for provider, kind in uses)


def _only_calculates(provider: str, kind: str) -> bool:
    return kind in _TYPES if is_local(provider) else (provider, kind) == (_BUILTIN, "terraform_data")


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
