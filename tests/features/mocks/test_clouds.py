"""The real providers accept the values that are invented for them."""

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
