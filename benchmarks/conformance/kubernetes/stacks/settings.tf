terraform {
  required_providers {
    kubernetes = { source = "hashicorp/kubernetes", version = "3.1.0" }
  }
}

provider "kubernetes" {
  host                   = var.cluster.host
  cluster_ca_certificate = var.cluster.authority
  token                  = var.cluster.token
}

resource "kubernetes_namespace" "base" {
  metadata {
    name   = "base"
    labels = local.labels
  }
}

resource "kubernetes_namespace_v1" "it" {
  metadata {
    name   = local.name
    labels = local.labels
  }
}

resource "kubernetes_config_map_v1" "it" {
  metadata {
    name      = local.name
    namespace = kubernetes_namespace.base.id
    labels    = local.labels
  }
  data = local.labels
}

resource "kubernetes_config_map" "generated" {
  metadata {
    generate_name = "${local.name}-"
    labels        = local.labels
  }
  data = local.labels
}

resource "kubernetes_config_map_v1" "frozen" {
  metadata {
    name   = "frozen"
    labels = local.labels
  }
  immutable = true
  data      = local.labels
}

resource "kubernetes_secret_v1" "it" {
  metadata {
    name   = local.name
    labels = local.labels
  }
  data = local.labels
}

resource "kubernetes_secret" "empty" {
  metadata {
    name   = "empty-${local.name}"
    labels = local.labels
  }
}

resource "kubernetes_service_account_v1" "it" {
  metadata {
    name   = local.name
    labels = local.labels
  }
}

resource "kubernetes_role_v1" "it" {
  metadata {
    name   = local.name
    labels = local.labels
  }
  rule {
    api_groups = [""]
    resources  = ["pods"]
    verbs      = [local.updated ? "list" : "get"]
  }
}

resource "kubernetes_cluster_role_v1" "it" {
  metadata {
    name   = local.name
    labels = local.labels
  }
  rule {
    api_groups = [""]
    resources  = ["pods"]
    verbs      = [local.updated ? "list" : "get"]
  }
}

resource "kubernetes_role_binding_v1" "it" {
  metadata {
    name   = local.name
    labels = local.labels
  }
  role_ref {
    api_group = "rbac.authorization.k8s.io"
    kind      = "Role"
    name      = local.name
  }
  subject {
    kind = "ServiceAccount"
    name = local.note
  }
  subject {
    kind = "Group"
    name = "staff"
  }
}

resource "kubernetes_cluster_role_binding_v1" "it" {
  metadata {
    name   = local.name
    labels = local.labels
  }
  role_ref {
    api_group = "rbac.authorization.k8s.io"
    kind      = "ClusterRole"
    name      = local.name
  }
  subject {
    kind = "ServiceAccount"
    name = local.note
  }
  subject {
    kind = "Group"
    name = "staff"
  }
}

resource "kubernetes_resource_quota_v1" "it" {
  metadata {
    name      = local.name
    namespace = kubernetes_namespace.base.id
    labels    = local.labels
  }
  spec {
    hard = { pods = local.updated ? 5 : 4 }
  }
}

resource "kubernetes_limit_range_v1" "it" {
  metadata {
    name      = local.name
    namespace = kubernetes_namespace.base.id
    labels    = local.labels
  }
  spec {
    limit {
      type    = "Container"
      default = { cpu = "200m" }
    }
  }
}

resource "kubernetes_storage_class_v1" "it" {
  metadata {
    name   = local.name
    labels = local.labels
  }
  storage_provisioner = "example.com/disks"
}

resource "kubernetes_persistent_volume_v1" "it" {
  metadata {
    name   = local.name
    labels = local.labels
  }
  spec {
    access_modes       = ["ReadWriteOnce"]
    capacity           = { storage = "1Gi" }
    storage_class_name = "local"
    persistent_volume_source {
      host_path {
        path = "/data"
      }
    }
  }
}

resource "kubernetes_persistent_volume_claim_v1" "it" {
  metadata {
    name   = local.name
    labels = local.labels
  }
  wait_until_bound = false
  spec {
    access_modes = ["ReadWriteOnce"]
    resources {
      requests = { storage = "1Gi" }
    }
  }
}

resource "kubernetes_labels" "it" {
  api_version   = "v1"
  kind          = "ConfigMap"
  field_manager = "labels"
  metadata {
    name = kubernetes_config_map_v1.shared[local.replaced ? 1 : 0].metadata[0].name
  }
  labels = local.labels
}

resource "kubernetes_annotations" "it" {
  api_version   = "v1"
  kind          = "ConfigMap"
  field_manager = "annotations"
  metadata {
    name = kubernetes_config_map_v1.shared[local.replaced ? 1 : 0].metadata[0].name
  }
  annotations = local.labels
}

resource "kubernetes_config_map_v1_data" "it" {
  field_manager = "config_map_v1_data"
  metadata {
    name = kubernetes_config_map_v1.shared[local.replaced ? 1 : 0].metadata[0].name
  }
  data = local.labels
}

resource "kubernetes_config_map_v1" "shared" {
  count = 2
  metadata {
    name = "shared-${count.index}"
  }
  lifecycle {
    ignore_changes = [data, metadata[0].labels, metadata[0].annotations]
  }
}
