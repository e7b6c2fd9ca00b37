"""The real providers accept the values that are invented for them."""

import pytest

from pytest_tfharness import TerraformError
from tests.engine_turns import on_one_engine

AWS = """
data "aws_vpc" "other" { id = "vpc-0123456789abcdef0" }

resource "aws_vpc" "main" {
  cidr_block       = data.aws_vpc.other.cidr_block
  instance_tenancy = data.aws_vpc.other.instance_tenancy
}
"""

GOOGLE = """
resource "google_compute_network" "main" { name = "main" }

resource "google_compute_subnetwork" "web" {
  name          = "web"
  region        = "europe-west4"
  network       = google_compute_network.main.self_link
  ip_cidr_range = "10.0.0.0/24"
}

resource "google_pubsub_topic_iam_member" "web" {
  topic  = "orders"
  role   = "roles/pubsub.viewer"
  member = "allUsers"
}

data "google_compute_subnetwork" "web" { self_link = google_compute_subnetwork.web.id }
data "google_compute_subnetwork" "other" { self_link = "projects/net/regions/asia-east1/subnetworks/shared" }
data "google_project" "here" {}
data "google_compute_zones" "old" { region = "europe-west1" }

resource "google_storage_bucket" "assets" {
  name     = "${data.google_project.here.project_id}-assets"
  location = "EU"
}
"""

GOOGLE_LOGINS = """
provider "google" {
  credentials = "missing.json"
}
provider "google" {
  alias                       = "other"
  project                     = "other"
  impersonate_service_account = "deploy@other.iam.gserviceaccount.com"
}
provider "google" {
  alias = "federated"
  external_credentials {
    audience              = "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/a/providers/b"
    service_account_email = "deploy@shop-dev.iam.gserviceaccount.com"
    identity_token        = "no token"
  }
}

data "google_client_config" "here" {}
data "google_client_config" "other" { provider = google.other }
data "google_project" "here" { provider = google.federated }
data "google_storage_project_service_account" "here" {}
"""

AZURE_LOGINS = """
provider "azurerm" {
  features {}
  use_oidc             = true
  oidc_token_file_path = "missing.jwt"
}
provider "azurerm" {
  features {}
  alias                   = "hub"
  subscription_id         = "22222222-2222-4222-8222-222222222222"
  client_certificate_path = "missing.pfx"
}

data "azurerm_client_config" "own" {}
data "azurerm_subscription" "own" {}
data "azurerm_client_config" "hub" { provider = azurerm.hub }
data "azurerm_subscription" "hub" { provider = azurerm.hub }
data "azurerm_resource_group" "hub" {
  provider = azurerm.hub
  name     = "hub"
}

data "azurerm_eventhub_namespace" "it" {
  name                = "events"
  resource_group_name = "shop"
}
data "azurerm_eventhub_sas" "it" {
  connection_string = data.azurerm_eventhub_namespace.it.default_primary_connection_string
  expiry            = "2030-01-01T00:00:00Z"
}
"""

AZURE = """
resource "azurerm_resource_group" "main" {
  name     = "shop"
  location = "westeurope"
}

# Nothing makes this wait for the group.
data "azurerm_resource_group" "early" { name = "shop" }

data "azurerm_linux_web_app" "other" {
  name                = "other"
  resource_group_name = "shop"
}

# To plan this, the provider asks the cloud about the service plan.
resource "azurerm_linux_function_app" "main" {
  name                 = "jobs"
  resource_group_name  = "shop"
  location             = data.azurerm_resource_group.early.location
  service_plan_id      = data.azurerm_linux_web_app.other.service_plan_id
  storage_account_name = "shop"
  site_config {}
}

resource "azurerm_eventgrid_event_subscription" "changes" {
  name  = "changes"
  scope = azurerm_resource_group.main.id
  webhook_endpoint { url = "https://${azurerm_linux_function_app.main.default_hostname}/" }
}
"""


def test_a_resource_takes_the_choice_that_a_data_source_gives(tf):
    plan = tf.workspace(hcl=AWS, mock=["aws"]).plan()

    assert plan["aws_vpc.main"].known("instance_tenancy") == "default"


def test_the_form_of_a_google_id_is_learnt_from_the_provider(tf):
    ws = tf.workspace(hcl=GOOGLE, mock=["google"], env={"GOOGLE_PROJECT": "shop"})
    ws.apply()

    subnet = ws.state["google_compute_subnetwork.web"]
    assert subnet["id"] == "projects/shop/regions/europe-west4/subnetworks/web"
    assert subnet["network"] == "https://www.googleapis.com/compute/v1/projects/shop/global/networks/main"
    assert (
        ws.state["google_pubsub_topic_iam_member.web"]["id"]
        == "projects/shop/topics/orders/roles/pubsub.viewer/allUsers"
    )
    found, other = (ws.state[f"data.google_compute_subnetwork.{name}"] for name in ("web", "other"))
    assert found["ip_cidr_range"] == subnet["ip_cidr_range"]
    assert (other["name"], other["id"]) == ("shared", other["self_link"])
    bucket = ws.state["google_storage_bucket.assets"]
    assert bucket["name"] == "shop-assets"
    assert bucket["project_number"] == int(ws.state["data.google_project.here"]["number"])
    assert ws.state["data.google_compute_zones.old"]["names"] == [f"europe-west1-{letter}" for letter in "bcd"]


@on_one_engine
def test_rules_choose_the_project_of_a_google_block_that_names_none(tf):
    ws = tf.workspace(hcl=GOOGLE_LOGINS, mock=["google"])
    ws.provider("google").returns("data.google_client_config", {"project": "shop-dev", "access_token": "ours"})
    ws.provider("google").returns("data.google_project", {"project_id": "shop-dev", "number": "42"})
    ws.apply()

    configs = [ws.state[f"data.google_client_config.{name}"] for name in ("here", "other")]
    assert [(one["project"], one["access_token"]) for one in configs] == [("shop-dev", "ours"), ("other", "ours")]
    assert ws.state["data.google_project.here"]["id"] == "projects/shop-dev"
    assert ws.state["data.google_storage_project_service_account.here"]["email_address"].startswith("service-42@")


@on_one_engine
def test_each_azure_block_has_its_own_subscription(tf):
    own, hub, tenant, user = (f"{n * 8}-{n * 4}-4{n * 3}-8{n * 3}-{n * 12}" for n in "1234")
    ws = tf.workspace(hcl=AZURE_LOGINS, mock=["azurerm"])
    rule = {"subscription_id": own, "tenant_id": tenant, "object_id": user}
    ws.provider("azurerm").returns("data.azurerm_client_config", rule)
    ws.apply()

    for name, subscription in [("own", own), ("hub", hub)]:
        client, found = (ws.state[f"data.azurerm_{kind}.{name}"] for kind in ("client_config", "subscription"))
        assert {key: client[key] for key in rule} == rule | {"subscription_id": subscription}
        assert (found["id"], found["tenant_id"]) == (f"/subscriptions/{subscription}", tenant)
    assert ws.state["data.azurerm_resource_group.hub"]["id"] == f"/subscriptions/{hub}/resourceGroups/hub"
    assert "skn=RootManageSharedAccessKey" in ws.state["data.azurerm_eventhub_sas.it"]["sas"]


@on_one_engine
@pytest.mark.parametrize(
    ("provider", "setting", "complaint"),
    [
        ("google", 'batching { send_after = "soon" }', "send_after|duration"),
        ("azurerm", 'resource_provider_registrations = "some"', "resource_provider_registrations"),
    ],
)
def test_an_invalid_provider_block_is_refused(tf, provider, setting, complaint):
    stack = f'provider "{provider}" {{\n{setting}\n}}\ndata "{provider}_client_config" "it" {{}}'

    with pytest.raises(TerraformError, match=complaint):
        tf.workspace(hcl=stack, mock=[provider]).plan()


def test_azure_takes_its_own_ids_and_plans_empty(tf):
    ws = tf.workspace(hcl=AZURE, mock=["azurerm"])
    ws.apply()

    ws.assert_idempotent()
    group = ws.state["azurerm_resource_group.main"]["id"]
    plan = ws.state["azurerm_linux_function_app.main"]["service_plan_id"]
    assert plan.startswith(f"{group}/providers/Microsoft.Web/serverFarms/")
    subscription = ws.state["azurerm_eventgrid_event_subscription.changes"]["id"]
    assert subscription == f"{group}/providers/Microsoft.EventGrid/eventSubscriptions/changes"
    # Had the provider been left to retry its request, the reason would be that it did not answer.
    assert "would check with the cloud" in ws.provider("azurerm").approximated["azurerm_linux_function_app"]
