"""Tells a registry that is down from one that refuses. The engine's exit code is the same for both, so we ask it."""

from __future__ import annotations

import http.client
import ipaddress
import json
import re
import ssl
import urllib.error
import urllib.request
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from urllib.parse import urljoin, urlsplit

from pytest_tfharness.config.cli_config import CliConfig, Download
from pytest_tfharness.debug import log, swallowed
from pytest_tfharness.model.engine import full_address

_DISCOVERY = "/.well-known/terraform.json"
# As long as the engine waits for a registry.
_PATIENCE = 10.0


def unreachable(addresses: Collection[str], config: CliConfig, env: Mapping[str, str], registry: str) -> frozenset[str]:
    """The providers whose every source on the network is down. `registry` is the engine's default host."""

    def is_cut_off(address: str) -> bool:
        urls = list(listings(address, config, registry))
        return bool(urls) and all(_is_down(url, address, env) for url in urls)

    with ThreadPoolExecutor() as pool:
        answers = {address: pool.submit(is_cut_off, address) for address in addresses}
    return frozenset(address for address, answer in answers.items() if answer.result())


def listings(address: str, config: CliConfig, registry: str) -> Iterator[str]:
    """The first URL that the engine asks for at each source of that provider."""
    host = address.partition("/")[0]
    for method in (method for method in config.downloads if _serves(method, address, registry)):
        if method.kind == "network_mirror":
            yield f"{method.location.rstrip('/')}/{address}/index.json"
        elif method.kind == "oci_mirror":
            yield f"https://{method.location.replace('${hostname}', host).partition('/')[0]}/v2/"
        elif host in config.registries:
            yield _versions(f"https://{host}{_DISCOVERY}", config.registries[host], address)
        else:
            yield f"https://{host}{_DISCOVERY}"


def _serves(method: Download, address: str, registry: str) -> bool:
    def matches(pattern: str) -> bool:
        parts = zip(full_address(pattern, registry).split("/"), address.split("/"), strict=False)
        return all(wanted in ("*", part) for wanted, part in parts)

    return (not method.include or any(map(matches, method.include))) and not any(map(matches, method.exclude))


def _versions(discovery: str, service: str, address: str) -> str:
    return f"{urljoin(discovery, service).rstrip('/')}/{address.partition('/')[2]}/versions"


def _is_down(url: str, address: str, env: Mapping[str, str]) -> bool:
    """No credentials are sent, since a demand for them is an answer too."""
    url = re.sub(r"(?<=://)[^/]*@", "", url)
    try:
        with _opener(urlsplit(url).hostname or "", env).open(url, timeout=_PATIENCE) as reply:
            service = json.load(reply)["providers.v1"] if url.endswith(_DISCOVERY) else None
        return service is not None and _is_down(_versions(url, service, address), address, env)
    except urllib.error.HTTPError as error:
        with error:
            return error.code >= HTTPStatus.INTERNAL_SERVER_ERROR or error.code == HTTPStatus.TOO_MANY_REQUESTS
    except (ValueError, LookupError, TypeError, http.client.InvalidURL):
        return False
    except (OSError, http.client.HTTPException) as error:
        log.debug("no answer from %s: %s", url, error)
        return not isinstance(getattr(error, "reason", None), ssl.SSLCertVerificationError)


def _opener(host: str, env: Mapping[str, str]) -> urllib.request.OpenerDirector:
    """With the engine's certificates and proxy."""
    tls = ssl.create_default_context()
    with swallowed(OSError, TypeError):
        tls.load_verify_locations(env.get("SSL_CERT_FILE"), env.get("SSL_CERT_DIR"))
    settings = {name: env.get(f"{name.upper()}_PROXY") or env.get(f"{name}_proxy") for name in ("http", "https", "no")}
    proxies = {name: value for name, value in settings.items() if value}
    if _is_loopback(host) or urllib.request.proxy_bypass_environment(host, proxies):  # type: ignore[attr-defined]
        proxies = {}
    return urllib.request.build_opener(urllib.request.ProxyHandler(proxies), urllib.request.HTTPSHandler(context=tls))


def _is_loopback(host: str) -> bool:
    with swallowed(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
