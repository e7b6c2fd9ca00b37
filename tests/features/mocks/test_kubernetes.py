"""Helm, Kubernetes and kubectl under a mock. benchmarks/conformance compares them with a real API server."""

import json
import re

import pytest

from pytest_tfharness import UNKNOWN, UsageError
from pytest_tfharness.features.mocks.clouds.helm.values import stored_values

CHART = {
    "chart/Chart.yaml": 'apiVersion: v2\nname: demo\nversion: 0.1.0\nappVersion: "16"\n',
    "chart/templates/map.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\n",
}
RELEASE = """
variable "name" { default = "old" }
variable "size" { default = 1 }
resource "helm_release" "it" {
  name  = var.name
  chart = "./chart"
  set   = [{ name = "pool.size", value = var.size }]
}
"""
MANIFEST = """
variable "name" { default = "settings" }
variable "labels" { default = { team = "shop" } }
resource "terraform_data" "late" {}
resource "kubernetes_manifest" "it" {
  manifest = {
    apiVersion = "v1"
    kind       = "ConfigMap"
    metadata   = { name = var.name, namespace = "web", labels = var.labels }
    data       = { owner = terraform_data.late.id }
  }
}
"""
SERVICE = """
variable "type" { default = "LoadBalancer" }
resource "kubernetes_service" "it" {
  metadata { generate_name = "web-" }
  spec {
    type = var.type
    port { port = 80 }
  }
}
"""


def test_a_release_has_the_providers_defaults_and_replacements(tf):
    ws = tf.workspace(hcl=RELEASE, files=CHART, mock="helm")
    ws.apply()
    release = ws.state["helm_release.it"]
    assert (release["wait"], release["timeout"], release["namespace"]) == (True, 300, "default")
    assert ws.plan(vars={"name": "new"}).actions == {"helm_release.it": "replace"}

    ws.apply(vars={"size": 2})
    metadata = ws.state["helm_release.it"]["metadata"]
    assert [metadata[key] for key in ("revision", "chart", "version", "app_version")] == [2, "demo", "0.1.0", "16"]
    assert json.loads(metadata["values"]) == {"pool": {"size": 2}}
    assert ws.provider("helm").approximated == {}


def test_a_release_follows_its_charts_file_and_its_drift(one_tf):
    ws = one_tf.workspace(hcl=RELEASE, files=CHART, mock="helm", env={"HELM_NAMESPACE": "web"})
    ws.apply()
    ws.assert_importable("helm_release.it", id="web/old", ignore=["set", "id", "metadata"])
    with pytest.raises(AssertionError, match="namespace/name"):
        ws.assert_importable("helm_release.it")
    ws.drift("helm_release.it", {"status": "failed"})
    assert ws.plan()["helm_release.it"].after["status"] == "deployed"

    (ws.path / "chart/Chart.yaml").write_text(CHART["chart/Chart.yaml"].replace("0.1.0", "0.2.0"))
    assert ws.plan(refresh=False)["helm_release.it"].after["version"] == "0.2.0"


def test_charts_that_would_be_downloaded(one_tf):
    hcl = """
    variable "pin" { default = "1.2.3" }
    resource "helm_release" "it" {
      name                = "web"
      repository          = "oci://registry.invalid/charts"
      repository_username = "user"
      repository_password = "password"
      chart               = "nginx"
      version             = var.pin
    }
    data "helm_template" "it" {
      for_each = { local = "./chart", remote = "stable/nginx" }
      name     = "web"
      chart    = each.value
    }
    """
    ws = one_tf.workspace(hcl=hcl, files=CHART, mock="helm")
    ws.apply()
    assert ws.state["helm_release.it"]["metadata"]["version"] == "1.2.3"
    assert "name: web" in ws.state['data.helm_template.it["local"]']["manifest"]
    assert ws.provider("helm").approximated == {
        "data.helm_template": "it gets made-up values, as its chart would have to be downloaded"
    }
    assert ws.plan().empty
    assert ws.plan(vars={"pin": "1.3.0"})["helm_release.it"].after["metadata"] is UNKNOWN
    with ws.expect_failure("different from configured version"):
        ws.plan(vars={"pin": "~> 1.2"})


def test_a_charts_dependencies_are_not_written_into_its_folder(one_tf, tmp_path):
    needs = "dependencies: [{name: demo, version: 0.1.0, repository: 'file://../chart'}]"
    for name, text in (CHART | {"outer/Chart.yaml": f"apiVersion: v2\nname: outer\nversion: 2.0.0\n{needs}"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    arguments = '{\nname = "web"\nchart = var.chart\ndependency_update = true\n}\n'
    hcl = f'variable "chart" {{}}\nresource "helm_release" "it" {arguments}data "helm_template" "it" {arguments}'
    before = set(tmp_path.rglob("*"))
    ws = one_tf.workspace(hcl=hcl, vars={"chart": str(tmp_path / "outer")}, mock="helm")
    ws.apply()
    assert ws.state["helm_release.it"]["version"] == "2.0.0"
    assert set(tmp_path.rglob("*")) == before


def values_of(earlier=None, **arguments):
    release = {"values": None, "reset_values": False, "reuse_values": False, **arguments}
    return json.loads(stored_values(release, earlier))


@pytest.mark.parametrize(
    ("name", "value", "kind", "expected"),
    [
        ("a.b", "true", "", {"a": {"b": True}}),
        ("a", "3", "string", {"a": "3"}),
        ("a", "007", "", {"a": "007"}),
        ("a", "", "", {"a": ""}),
        (r"a\.b[1].c", r"x\,y", "", {"a.b": [None, {"c": "x,y"}]}),
        ("a", "{x,1},b=null", "", {"a": ["x", 1], "b": None}),
        ("a.b", "[1]", "literal", {"a.b": [1]}),
    ],
)
def test_set_is_read_as_helm_reads_it(name, value, kind, expected):
    assert values_of(set=[{"name": name, "value": value, "type": kind}]) == expected


def test_values_are_merged_reused_and_hidden():
    secret = [{"name": "a.key", "value": "pass,word=1"}]
    merged = values_of(values=["a: {b: 1, c: 1}", "", "a: {c: 2}"], set_sensitive=secret)
    assert merged == {"a": {"b": 1, "c": 2, "key": "(sensitive value)"}}
    assert values_of('{"a":1}', values=["b: 2"]) == {"b": 2}
    assert values_of('{"a":1}', values=["b: 2"], reuse_values=True) == {"a": 1, "b": 2}
    assert (values_of('{"a":1}'), values_of('{"a":1}', reset_values=True)) == ({"a": 1}, {})


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        ({"set": [{"name": "a", "value": "x,y"}]}, "comma"),
        ({"values": ["a: ["]}, "YAML"),
        ({"values": ["x"]}, "mapping"),
    ],
)
def test_values_that_helm_refuses(arguments, why):
    with pytest.raises(UsageError, match=why):
        values_of(**arguments)


def test_a_manifests_object_holds_the_manifest(tf):
    ws = tf.workspace(hcl=MANIFEST, mock="kubernetes")
    plan = ws.plan()
    planned = plan["kubernetes_manifest.it"].after["object"]
    assert planned["metadata"]["name"] == "settings"
    assert planned["data"]["owner"] is planned["metadata"]["labels"] is UNKNOWN

    ws.apply(plan)
    made = ws.state["kubernetes_manifest.it"]["object"]
    assert made["data"] == {"owner": ws.state["terraform_data.late"]["id"]}
    # The real provider removes the uid.
    assert [made["metadata"][key] for key in ("labels", "annotations", "uid")] == [{"team": "shop"}, None, None]
    assert ws.plan(vars={"name": "other"}).actions == {"kubernetes_manifest.it": "replace"}
    assert "without the cluster's schema" in ws.provider("kubernetes").approximated["kubernetes_manifest"]


def test_a_manifest_with_a_rule_a_lookup_and_drift(one_tf):
    lookup = """
    data "kubernetes_resource" "it" {
      api_version = "v1"
      kind        = "ConfigMap"
      metadata { name = kubernetes_manifest.it.object.metadata.name }
    }
    """
    ws, address = one_tf.workspace(hcl=MANIFEST + lookup, mock="kubernetes"), "kubernetes_manifest.it"
    ws.provider("kubernetes").returns("kubernetes_manifest", {"object": {"data": {"added": "by the server"}}})
    ws.apply()
    made = ws.state[address]["object"]
    assert made["data"].keys() == {"added", "owner"}
    assert ws.state["data.kubernetes_resource.it"]["object"]["data"] == made["data"]
    ws.assert_importable(address, id="apiVersion=v1,kind=ConfigMap,namespace=web,name=settings", ignore="manifest")

    ws.drift(address, {"object": made | {"metadata": made["metadata"] | {"labels": {"team": "bank"}}}})
    assert ws.plan().empty
    ws.drift(address, {"object": made | {"data": {"owner": "somebody", "added": "by the server"}}})
    ws.apply()
    assert ws.state[address]["object"] == made


def test_a_services_ports_and_address_follow_its_type(one_tf):
    ws, address = one_tf.workspace(hcl=SERVICE, mock="kubernetes"), "kubernetes_service.it"
    ws.apply()
    first = ws.state[address]
    [spec], [port] = first["spec"], first["spec"][0]["port"]
    assert re.fullmatch(r"default/web-\w{5}", first["id"])
    assert (port["target_port"], spec["cluster_ips"]) == ("80", [spec["cluster_ip"]])
    assert 30000 <= port["node_port"] <= 32767
    assert first["status"][0]["load_balancer"][0]["ingress"][0]["hostname"].endswith(".example.com")
    ws.assert_importable(address)

    ws.drift(address, {"metadata": [{"labels": {"by": "hand"}}]})
    ws.apply(vars={"type": "ClusterIP"})
    second = ws.state[address]
    assert (second["spec"][0]["cluster_ip"], second["spec"][0]["port"][0]["node_port"]) == (spec["cluster_ip"], 0)
    assert second["status"][0]["load_balancer"][0]["ingress"] == []
    assert not second["metadata"][0]["labels"]
    assert second["metadata"][0]["resource_version"] != first["metadata"][0]["resource_version"]


def test_a_deployments_defaults_can_be_spelt_out_and_its_generation_counts_changes(one_tf):
    hcl = """
    variable "policy" { default = null }
    variable "strategy" { default = "RollingUpdate" }
    resource "kubernetes_deployment_v1" "it" {
      metadata { name = "web" }
      spec {
        strategy { type = var.strategy }
        template {
          metadata {}
          spec {
            container {
              name              = "web"
              image             = "nginx:1.27"
              image_pull_policy = var.policy
            }
          }
        }
      }
    }
    """
    ws, address = one_tf.workspace(hcl=hcl, mock="kubernetes"), "kubernetes_deployment_v1.it"
    ws.apply()
    assert ws.state[address]["spec"][0]["strategy"][0]["rolling_update"][0]["max_surge"] == "25%"
    assert ws.plan(vars={"policy": "IfNotPresent"}).empty
    ws.apply(vars={"strategy": "Recreate"})
    after = ws.state[address]
    assert (after["metadata"][0]["generation"], after["spec"][0]["strategy"][0]["rolling_update"]) == (2, [])


def test_data_sources_find_objects_by_either_name_of_their_type(one_tf):
    hcl = """
    resource "kubernetes_config_map" "it" {
      for_each = toset(["a", "default"])
      metadata {
        name      = "settings"
        namespace = each.key
      }
      data = { from = each.key }
    }
    resource "kubernetes_ingress_v1" "it" {
      metadata { name = "web" }
      spec {}
    }
    data "kubernetes_config_map_v1" "it" {
      metadata { name = "settings" }
      depends_on = [kubernetes_config_map.it]
    }
    data "kubernetes_ingress_v1" "it" {
      metadata { name = kubernetes_ingress_v1.it.metadata[0].name }
    }
    data "kubernetes_service" "theirs" {
      metadata { name = "ingress-nginx" }
    }
    """
    ws = one_tf.workspace(hcl=hcl, mock="kubernetes")
    ws.apply()
    found, made = ws.state["data.kubernetes_config_map_v1.it"], ws.state['kubernetes_config_map.it["default"]']
    assert (found["data"], found["metadata"][0]["uid"]) == ({"from": "default"}, made["metadata"][0]["uid"])

    def addresses(address):
        return ws.state[address]["status"][0]["load_balancer"][0]["ingress"]

    # It does not wait for one.
    assert addresses("kubernetes_ingress_v1.it") == []
    assert addresses("data.kubernetes_ingress_v1.it")[0]["hostname"]
    assert addresses("data.kubernetes_service.theirs")[0]["hostname"]


def test_the_providers_refusals_are_kept(one_tf):
    hcl = """
    import {
      to = kubernetes_config_map_v1_data.it
      id = "default/settings"
    }
    resource "kubernetes_config_map_v1_data" "it" {
      metadata { name = "settings" }
      data = {}
    }
    resource "kubectl_manifest" "it" { yaml_body = "kind: [" }
    resource "terraform_data" "late" {}
    resource "kubernetes_manifest" "it" { manifest = yamldecode("kind: ${terraform_data.late.id}") }
    """
    errors = one_tf.workspace(hcl=hcl, mock="all").run("plan", "-json", check=False).errors
    said = "\n".join(error.summary for error in errors)
    assert [words for words in ("doesn't support import", "yaml", "not known until apply") if words not in said] == []


def test_kubectl_plans_each_document(one_tf):
    hcl = """
    variable "names" { default = ["shop", "bank"] }
    data "kubectl_file_documents" "all" {
      content = join("---\\n", [
        for name in var.names : yamlencode({ apiVersion = "v1", kind = "Namespace", metadata = { name = name } })
      ])
    }
    resource "kubectl_manifest" "each" {
      count     = 2
      yaml_body = data.kubectl_file_documents.all.documents[count.index]
    }
    output "keys" { value = keys(data.kubectl_file_documents.all.manifests) }
    """
    ws, first = one_tf.workspace(hcl=hcl, mock="kubectl"), "kubectl_manifest.each[0]"
    ws.apply()
    assert ws.outputs["keys"] == ["/api/v1/namespaces/bank", "/api/v1/namespaces/shop"]
    assert ws.state[first]["id"] == "/api/v1/namespaces/shop"
    ws.assert_importable(first, id="v1//Namespace//shop", ignore="yaml_body")
    ws.drift(first, {"live_manifest_incluster": "edited"})
    actions = ws.plan(vars={"names": ["shop", "till"]}).actions
    assert actions == {first: "update", "kubectl_manifest.each[1]": "replace"}


def test_usual_provider_blocks_pass_and_an_invalid_one_fails(one_tf):
    hcl = """
    variable "driver" { default = "secret" }
    resource "aws_eks_cluster" "it" {
      name     = "main"
      role_arn = "arn:aws:iam::123456789012:role/eks"
      vpc_config { subnet_ids = ["subnet-1", "subnet-2"] }
    }
    data "aws_eks_cluster_auth" "it" { name = aws_eks_cluster.it.name }
    locals { authority = base64decode(aws_eks_cluster.it.certificate_authority[0].data) }
    provider "kubernetes" {
      host                   = aws_eks_cluster.it.endpoint
      cluster_ca_certificate = local.authority
      exec {
        api_version = "client.authentication.k8s.io/v1beta1"
        command     = "aws"
        args        = ["eks", "get-token", "--cluster-name", aws_eks_cluster.it.name]
      }
    }
    provider "kubernetes" {
      alias       = "file"
      config_path = "missing/kubeconfig"
    }
    provider "helm" {
      helm_driver = var.driver
      kubernetes = {
        host                   = aws_eks_cluster.it.endpoint
        cluster_ca_certificate = local.authority
        token                  = data.aws_eks_cluster_auth.it.token
      }
    }
    resource "kubernetes_namespace_v1" "it" {
      metadata { name = "web" }
    }
    resource "kubernetes_namespace_v1" "other" {
      provider = kubernetes.file
      metadata { name = "web" }
    }
    """
    ws = one_tf.workspace(hcl=hcl + RELEASE, files=CHART, mock="all")
    ws.apply()
    assert ws.state["helm_release.it"]["status"] == "deployed"
    with ws.expect_failure("helm_driver"):
        ws.plan(vars={"driver": "floppy"})
