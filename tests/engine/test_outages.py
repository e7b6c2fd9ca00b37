"""Where the engine would ask for a provider, and which answers mean that nobody is there."""

import os
import socket

import pytest

from pytest_tfharness.config.cli_config import read_cli_config
from pytest_tfharness.engine.outages import listings, unreachable
from tests.config.folders import write

HOST = "a.test"
DISCOVERY = f"https://{HOST}/.well-known/terraform.json"
MIRRORED = f"https://m.test/{HOST}/acme/thing/index.json"


def config_of(folder, text):
    return read_cli_config({"HOME": str(write(folder, {".terraformrc": text}))}, tofu=False)


def installing(methods):
    return f"provider_installation {{\n{methods}\n}}\n"


@pytest.mark.parametrize(
    ("text", "urls"),
    [
        ("", [DISCOVERY]),
        ('host "A.test" {\nservices = { "providers.v1" = "/p/" }\n}', ["https://a.test/p/acme/thing/versions"]),
        (installing('filesystem_mirror { path = "/m" }'), []),
        (installing('network_mirror { url = "https://m.test/" }\ndirect {}'), [MIRRORED, DISCOVERY]),
        (installing('network_mirror { url = "https://m.test/" }\ndirect { exclude = ["x/y", "acme/*"] }'), [MIRRORED]),
        (installing('network_mirror {\ninclude = ["b.test/*/*"]\nurl = "https://m.test/"\n}'), []),
        (installing('oci_mirror { repository_template = "o.test/${namespace}/${type}" }'), ["https://o.test/v2/"]),
    ],
)
def test_only_the_sources_that_the_engine_would_use_are_asked(tmp_path, text, urls):
    assert list(listings(f"{HOST}/acme/thing", config_of(tmp_path, text), HOST)) == urls


def test_a_server_that_answers_is_down_only_by_its_own_account(registries, tmp_path):
    address, config = f"{registries.module.partition('/')[0]}/acme/thing", config_of(tmp_path, "")
    found = {}
    for status in (200, 401, 403, 404, 429, 500, 503):
        registries.statuses["/providers/"] = status
        found[status] = bool(unreachable([address], config, os.environ, HOST))
    assert [status for status, down in found.items() if down] == [429, 500, 503]


def test_a_closed_port_is_down_and_so_is_a_host_behind_a_dead_proxy(tmp_path, dead_end):
    proxy, asked = dead_end
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        addresses = {f"127.0.0.1:{closed.getsockname()[1]}/acme/thing", f"{HOST}/acme/thing"}
        assert unreachable(addresses, config_of(tmp_path, ""), {"HTTPS_PROXY": proxy}, HOST) == addresses
    assert [line.split()[1] for line in asked] == [f"{HOST}:443"]
