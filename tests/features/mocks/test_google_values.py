"""What the mock of Google Cloud makes up for the values that modules index, parse or pass to a validator."""

import ipaddress
import re

import pytest

from pytest_tfharness.features.mocks.clouds import cloud_of
from pytest_tfharness.features.mocks.descriptions import Description
from pytest_tfharness.features.mocks.invention import Invention
from pytest_tfharness.features.mocks.mock_values import UNKNOWN
from pytest_tfharness.features.mocks.updates import updating
from pytest_tfharness.relay.shapes import Shape

TEXT = Shape("string", computed=True)
OPTIONAL = Shape("string", computed=True, settable=True)
EMAIL = r"[\w-]+@[\w-]+\.iam\.gserviceaccount\.com"
SUBNETWORK = "projects/net/regions/asia-east1/subnetworks/web"
LINK = f"https://www.googleapis.com/compute/v1/{SUBNETWORK}"
WEB = {"id": SUBNETWORK, "name": "web", "ip_cidr_range": "192.168.7.0/29"}


def blocks(*, settable=False, **members):
    return Shape("list", element=Shape("object", members=members), computed=True, settable=settable)


def invention(kind, wanted, given=None, objects=None, seed=b"seed"):
    """`wanted` maps attributes to their shapes. Those that are not `given` are unknown."""
    shape = Shape("object", members=dict.fromkeys(given or {}, Shape("string", settable=True)) | wanted)
    known = dict.fromkeys(wanted, UNKNOWN) | (given or {})
    name = re.sub(r"^(data\.)?", r"\1google_", kind)
    others = objects or {}
    return Invention(cloud_of("google"), name, shape, known, {"project": "shop"}, seed, {}, lambda k: others.get(k, ()))


def test_the_beta_provider_has_the_same_table():
    assert cloud_of("registry.terraform.io/hashicorp/google-beta") == cloud_of("registry.terraform.io/hashicorp/google")


@pytest.mark.parametrize(
    ("kind", "given", "attribute", "pattern"),
    [
        ("logging_folder_sink", {"folder": "folders/7"}, "writer_identity", "serviceAccount:service-folder-7@.*"),
        ("logging_organization_sink", {"org_id": "8"}, "writer_identity", "serviceAccount:service-org-8@.*"),
        ("logging_billing_account_sink", {}, "writer_identity", f"serviceAccount:{EMAIL}"),
        ("redis_instance", {}, "persistence_iam_identity", f"serviceAccount:{EMAIL}"),
        ("acme_thing", {}, "service_account_email_address", EMAIL),
        ("project_service_identity", {"service": "pubsub.googleapis.com"}, "email", r"service-\d+@gcp-sa-pubsub\..*"),
        ("project_service_identity", {"service": "run.googleapis.com"}, "email", r".*@serverless-robot-prod\..*"),
        ("data.service_account", {"account_id": "web"}, "email", "web@shop.iam.gserviceaccount.com"),
        ("data.service_account", {"account_id": "a@b.iam.gserviceaccount.com"}, "email", "a@b.iam.gserviceaccount.com"),
        ("data.service_account", {"account_id": "a@b.iam.gserviceaccount.com"}, "project", "b"),
        ("data.organization", {"organization": "organizations/9"}, "org_id", "9"),
        ("data.organization", {"org_id": "9"}, "name", "organizations/9"),
        ("data.active_folder", {}, "id", r"folders/\d{12}"),
        ("data.billing_account", {"billing_account": "billingAccounts/A-B-C"}, "id", "A-B-C"),
        ("data.compute_image", {"family": "debian-12"}, "name", r"debian-12-v\d{8}"),
        ("data.compute_subnetwork", {"self_link": LINK}, "name", "web"),
        ("data.compute_subnetwork", {"self_link": LINK}, "region", "asia-east1"),
        ("data.compute_subnetwork", {"self_link": SUBNETWORK}, "project", "net"),
        ("data.dns_managed_zone", {}, "dns_name", r"[\w.-]+\."),
        ("data.kms_crypto_key_version", {"crypto_key": "k"}, "name", "k/cryptoKeyVersions/1"),
        ("data.container_engine_versions", {"version_prefix": "1.30."}, "latest_master_version", r"1\.30\.0-gke\.\d+"),
        ("container_cluster", {"min_master_version": "1.31.4-gke.7"}, "master_version", "1.31.4-gke.7"),
        ("container_cluster", {"min_master_version": "latest"}, "master_version", r"1\.\d+\.\d+-gke\.\d+"),
        ("compute_subnetwork", {"ip_cidr_range": "10.2.0.0/24"}, "gateway_address", "10.2.0.1"),
        ("compute_interconnect_attachment", {}, "cloud_router_ip_address", r"169\.254\.\d+\.1/29"),
        ("compute_region_instance_group_manager", {"name": "a"}, "instance_group", ".*/regions/.*/instanceGroups/a"),
        ("kms_key_handle", {}, "kms_key", "projects/shop/locations/.+/keyRings/.+/cryptoKeys/.+"),
        ("tags_tag_key", {"parent": "organizations/9", "short_name": "env"}, "namespaced_name", "9/env"),
    ],
)
def test_a_text_has_googles_form(kind, given, attribute, pattern):
    assert re.fullmatch(pattern, invention(kind, {attribute: TEXT}, given).whole()[attribute])


@pytest.mark.parametrize(
    ("kind", "given", "within"),
    [
        # A VPN tunnel refuses a peer in a private range, or in one for documentation.
        ("compute_address", {}, "100.64.0.0/10"),
        ("compute_global_address", {}, "203.0.113.0/24"),
        ("compute_global_address", {"ip_version": "IPV6"}, "2001:db8::/32"),
        ("compute_address", {"address_type": "INTERNAL", "subnetwork": "unheard-of"}, "10.0.0.0/8"),
        ("compute_address", {"address_type": "INTERNAL", "subnetwork": LINK}, WEB["ip_cidr_range"]),
        ("compute_address", {"address_type": "INTERNAL", "subnetwork": "web"}, WEB["ip_cidr_range"]),
    ],
)
def test_an_address_is_a_guess_in_the_range_that_its_arguments_choose(kind, given, within):
    made = invention(kind, {"address": OPTIONAL}, given, {"google_compute_subnetwork": [WEB, WEB]})

    assert ipaddress.ip_address(made.whole()["address"]) in ipaddress.ip_network(within)
    assert made.guessed == [("address",)]


def test_an_address_is_none_of_those_that_google_keeps():
    given, objects = {"address_type": "INTERNAL", "subnetwork": "web"}, {"google_compute_subnetwork": [WEB]}
    made = [invention("compute_address", {"address": OPTIONAL}, given, objects, bytes([seed])) for seed in range(40)]

    assert {one.whole()["address"] for one in made} == {f"192.168.7.{host}" for host in (2, 3, 4, 5)}


def test_a_reserved_range_starts_where_its_length_allows():
    given = {"address_type": "INTERNAL", "prefix_length": 16}

    assert re.fullmatch(
        r"10\.\d+\.0\.0", invention("compute_global_address", {"address": OPTIONAL}, given).whole()["address"]
    )


def test_a_machine_has_the_interfaces_of_its_template():
    interfaces = [{"network": "a", "subnetwork": LINK, "access_config": configs} for configs in ([{}], [])]
    template = {"id": "projects/shop/global/instanceTemplates/t", "name": "t", "network_interface": interfaces}
    objects = {"google_compute_instance_template": [template], "google_compute_subnetwork": [WEB]}
    access = blocks(settable=True, nat_ip=OPTIONAL)
    shape = blocks(settable=True, name=TEXT, subnetwork=OPTIONAL, network_ip=OPTIONAL, access_config=access)
    given = {"source_instance_template": template["id"] + "?uniqueId=1"}
    made = invention("compute_instance_from_template", {"network_interface": shape}, given, objects)

    found = made.whole()["network_interface"]
    assert [(one["name"], len(one["access_config"])) for one in found] == [("nic0", 1), ("nic1", 0)]
    assert found[1]["network_ip"].startswith("192.168.7.")
    assert ("network_interface",) in made.guessed


@pytest.mark.parametrize(("is_private", "same"), [(True, "private_endpoint"), (False, "public_endpoint")])
def test_a_clusters_endpoint_is_one_of_its_two(is_private, same):
    shape = blocks(enable_private_endpoint=Shape("bool"), private_endpoint=TEXT, public_endpoint=TEXT)
    block = {"enable_private_endpoint": is_private, "private_endpoint": UNKNOWN, "public_endpoint": UNKNOWN}
    wanted, given = (
        {"endpoint": TEXT, "private_cluster_config": shape},
        {"name": "a", "private_cluster_config": [block]},
    )
    found = invention("container_cluster", wanted, given).whole()

    assert found["endpoint"] == found["private_cluster_config"][0][same]
    assert found["endpoint"].startswith("10.") == is_private


def test_each_release_channel_has_a_version():
    wanted = {"release_channel_default_version": Shape("map", element=Shape("string"), computed=True)}
    found = invention("data.container_engine_versions", wanted).whole()

    assert found["release_channel_default_version"].keys() >= {"RAPID", "REGULAR", "STABLE"}


def database(ip_configuration, **known):
    wanted = dict.fromkeys(("first_ip_address", "public_ip_address", "private_ip_address"), TEXT)
    given = known | {"settings": [{"ip_configuration": [ip_configuration]}]}
    return invention("sql_database_instance", wanted | {"ip_address": blocks(type=TEXT, ip_address=TEXT)}, given)


@pytest.mark.parametrize(
    ("public", "network", "kinds"),
    [(True, None, ["PRIMARY"]), (False, "a", ["PRIVATE"]), (True, "a", ["PRIMARY", "PRIVATE"]), (False, None, [])],
)
def test_a_database_has_the_addresses_that_it_asks_for(public, network, kinds):
    found = database({"ipv4_enabled": public, "private_network": network}).whole()
    addresses = [address for address in (found["public_ip_address"], found["private_ip_address"]) if address]

    assert [(one["type"], one["ip_address"]) for one in found["ip_address"]] == list(zip(kinds, addresses, strict=True))
    assert found["first_ip_address"] == [*addresses, ""][0]


def test_a_database_gains_an_address_when_it_joins_a_network():
    before = database({"private_network": None}).whole()
    after = updating(database({"private_network": "a"}, **before), before, {"settings"}).whole()

    assert after["public_ip_address"] == before["public_ip_address"]
    assert after["private_ip_address"].startswith("10.")


ACCOUNT = {"account_id": "web", "project": "shop", "email": "web@shop.iam.gserviceaccount.com"}
FOLDER = {"name": "folders/7", "display_name": "Team", "parent": "organizations/9"}


@pytest.mark.parametrize(
    ("kind", "arguments", "resource", "value", "fits"),
    [
        ("compute_subnetwork", {"self_link": LINK}, "compute_subnetwork", WEB, True),
        ("compute_subnetwork", {"self_link": SUBNETWORK}, "compute_subnetwork", WEB, True),
        ("compute_subnetwork", {"self_link": LINK + "2"}, "compute_subnetwork", WEB, False),
        ("service_account", {"account_id": ACCOUNT["email"]}, "service_account", ACCOUNT, True),
        ("service_account", {"account_id": "web@other.iam.gserviceaccount.com"}, "service_account", ACCOUNT, False),
        ("folder", {"folder": "7"}, "folder", FOLDER, True),
        ("folder", {"folder": "folders/8"}, "folder", FOLDER, False),
        ("active_folder", {"display_name": "Team", "parent": "organizations/9"}, "folder", FOLDER, True),
    ],
)
def test_a_data_source_finds_an_object_by_any_spelling_of_its_name(kind, arguments, resource, value, fits):
    lookup = cloud_of("google").lookup(f"google_{kind}", arguments)

    assert lookup.types == [f"google_{resource}"]
    assert Description(lookup.arguments).fits(lookup.types[0], value) == fits
