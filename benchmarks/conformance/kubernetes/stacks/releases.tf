terraform {
  required_providers {
    helm = { source = "hashicorp/helm", version = "3.1.2" }
  }
}

provider "helm" {
  kubernetes = {
    host                   = var.cluster.host
    cluster_ca_certificate = var.cluster.authority
    token                  = var.cluster.token
  }
}

resource "helm_release" "local" {
  name   = "local-${local.name}"
  chart  = "./chart"
  values = [yamlencode({ note = local.note, tree = { a = 1, b = "<&>" } }), "tree: {a: 2.0, c: [x]}"]
  set = [
    { name = "tree.on", value = "true" },
    { name = "tree.count", value = "3" },
    { name = "tree.text", value = "3", type = "string" },
    { name = "tree.zip", value = "007" },
    { name = "hosts[1].name", value = "a\\,b" },
    { name = "labels.example\\.com/team", value = "web,more=null" },
    { name = "as.written", value = "[1, 2]", type = "literal" },
  ]
  set_list      = [{ name = "zones", value = ["a", "1"] }]
  set_sensitive = [{ name = "tree.password", value = "not-shown" }]
}

resource "helm_release" "tuned" {
  name             = "tuned"
  chart            = "./chart"
  namespace        = "helm-${local.name}"
  create_namespace = true
  upgrade_install  = true
  timeout          = local.updated ? 200 : 100
}

resource "helm_release" "reusing" {
  name         = "reusing"
  chart        = "./chart"
  reuse_values = true
  set          = [{ name = local.note, value = local.name }]
}

resource "helm_release" "pinned" {
  name       = "pinned-${local.name}"
  repository = var.cluster.charts
  chart      = "demo"
  version    = local.updated ? "0.2.0" : "0.1.0"
}

resource "helm_release" "newest" {
  name       = "newest-${local.name}"
  repository = var.cluster.charts
  chart      = "demo"
  values     = [yamlencode(local.labels)]
}

# It is replaced whenever a plan does not know the release's id.
resource "terraform_data" "follower" {
  triggers_replace = helm_release.pinned.id
}
