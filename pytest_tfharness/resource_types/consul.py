"""The types of the consul provider that overwrite what exists, as nearly every write to Consul does."""

from __future__ import annotations

from pytest_tfharness.resource_types.facts import ProviderFacts, read_as, taken

NODE = "consul_node.name"
ENTRIES = ("service_defaults", "service_intentions", "service_resolver", "service_router", "service_splitter")

FACTS = ProviderFacts(
    overwrites={
        "consul_autopilot_config": taken(),
        "consul_certificate_authority": taken(),
        "consul_config_entry": read_as("{kind}-{name}"),
        **{f"consul_config_entry_{kind}": read_as("{name}") for kind in ENTRIES},
        # The read puts the stored value in each key that the block writes, and an empty one if there is none.
        "consul_keys": read_as("{key.*.path}", unset="key.*.value"),
        "consul_license": taken(),
        "consul_node": read_as("{name}"),
        "consul_service": read_as("{service_id}{node:.0}", "{name}{node:.0}", node=NODE),
    }
)
