terraform {
  required_providers {
    kubernetes = { source = "hashicorp/kubernetes", version = "3.1.0" }
    kubectl    = { source = "hashicorp/kubectl", version = "2.1.3" }
  }
}

provider "kubernetes" {
  host                   = var.cluster.host
  cluster_ca_certificate = var.cluster.authority
  token                  = var.cluster.token
}

provider "kubectl" {
  host                   = var.cluster.host
  cluster_ca_certificate = var.cluster.authority
  token                  = var.cluster.token
  load_config_file       = false
}

resource "kubernetes_namespace_v1" "base" {
  metadata {
    name = "manifests"
  }
}

resource "kubernetes_manifest" "settings" {
  manifest = {
    apiVersion = "v1"
    kind       = "ConfigMap"
    metadata   = { name = local.name, namespace = kubernetes_namespace_v1.base.metadata[0].name, labels = local.labels }
    data       = { note = local.note, owner = kubernetes_namespace_v1.base.metadata[0].uid }
  }
}

resource "kubernetes_manifest" "moved" {
  manifest = {
    apiVersion = "v1"
    kind       = "ServiceAccount"
    metadata = {
      name        = "moved"
      namespace   = local.replaced ? "kube-public" : "default"
      annotations = local.updated ? null : local.labels
    }
  }
}

resource "kubernetes_manifest" "service" {
  manifest = {
    apiVersion = "v1"
    kind       = "Service"
    metadata   = { name = "manifest-${local.name}", namespace = "default" }
    spec       = { selector = local.labels, ports = [{ port = 80, protocol = "TCP" }] }
  }
}

resource "kubernetes_manifest" "custom" {
  manifest = {
    apiVersion = "example.com/v1"
    kind       = "Widget"
    metadata   = { name = local.name }
    spec       = local.labels
  }
}

resource "kubectl_manifest" "settings" {
  yaml_body = yamlencode({
    apiVersion = "v1"
    kind       = "ConfigMap"
    metadata   = { name = "kubectl-${local.name}", namespace = kubernetes_namespace_v1.base.metadata[0].name }
    data       = local.labels
  })
}

resource "kubectl_manifest" "late" {
  yaml_body = yamlencode({
    apiVersion = "networking.k8s.io/v1"
    kind       = "IngressClass"
    metadata   = { name = "late-${local.name}", labels = { owner = kubernetes_namespace_v1.base.metadata[0].uid } }
    spec       = { controller = "example.com/late" }
  })
}

resource "kubectl_manifest" "forced" {
  force_new          = true
  override_namespace = "kube-public"
  yaml_body          = yamlencode({ apiVersion = "v1", kind = "Secret", metadata = { name = "forced" }, stringData = local.labels })
}
