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

resource "kubernetes_service_v1" "inner" {
  metadata {
    name   = "inner-${local.name}"
    labels = local.labels
  }
  spec {
    selector = local.labels
    port {
      name = "http"
      port = 80
    }
    port {
      name        = "tls"
      port        = 443
      target_port = "tls"
    }
  }
}

resource "kubernetes_service" "old" {
  metadata {
    name   = "old-${local.name}"
    labels = local.labels
  }
  spec {
    port {
      port = 80
    }
  }
}

resource "kubernetes_service_v1" "headless" {
  metadata {
    name   = "headless-${local.name}"
    labels = local.labels
  }
  spec {
    cluster_ip = "None"
    port {
      port = 80
    }
  }
}

resource "kubernetes_service_v1" "alias" {
  metadata {
    name   = "alias-${local.name}"
    labels = local.labels
  }
  spec {
    type          = "ExternalName"
    external_name = "${local.note}.example.com"
  }
}

resource "kubernetes_service_v1" "node" {
  metadata {
    name   = "node-${local.name}"
    labels = local.labels
  }
  spec {
    type             = "NodePort"
    session_affinity = "ClientIP"
    port {
      port = 80
    }
  }
}

resource "kubernetes_service_v1" "opened" {
  metadata {
    name   = "opened-${local.name}"
    labels = local.labels
  }
  spec {
    type = local.updated ? "NodePort" : "ClusterIP"
    port {
      port = 80
    }
  }
}

resource "kubernetes_service_v1" "closed" {
  metadata {
    name   = "closed-${local.name}"
    labels = local.labels
  }
  spec {
    type = local.updated ? "ClusterIP" : "NodePort"
    port {
      port = 80
    }
  }
}

resource "kubernetes_service_v1" "balanced" {
  metadata {
    name        = "balanced-${local.name}"
    annotations = { balanced = "yes" }
    labels      = local.labels
  }
  spec {
    type                    = "LoadBalancer"
    external_traffic_policy = "Local"
    port {
      port = 80
    }
  }
}

resource "kubernetes_service_v1" "hasty" {
  metadata {
    name   = "hasty-${local.name}"
    labels = local.labels
  }
  wait_for_load_balancer = false
  spec {
    type = "LoadBalancer"
    port {
      port = 80
    }
  }
}

resource "kubernetes_ingress_v1" "it" {
  metadata {
    name   = local.name
    labels = local.labels
  }
  spec {
    default_backend {
      service {
        name = local.note
        port {
          number = 80
        }
      }
    }
  }
}

resource "kubernetes_ingress_v1" "balanced" {
  metadata {
    name        = "balanced-${local.name}"
    annotations = { balanced = "yes" }
    labels      = local.labels
  }
  wait_for_load_balancer = true
  spec {
    default_backend {
      service {
        name = local.note
        port {
          number = 80
        }
      }
    }
  }
}

resource "kubernetes_ingress_class_v1" "it" {
  metadata {
    name   = local.name
    labels = local.labels
  }
  spec {
    controller = "example.com/ingress"
  }
}

resource "kubernetes_network_policy_v1" "it" {
  metadata {
    name   = local.name
    labels = local.labels
  }
  spec {
    policy_types = ["Ingress"]
    pod_selector {
      match_labels = local.labels
    }
  }
}

resource "kubernetes_endpoints_v1" "it" {
  metadata {
    name   = local.name
    labels = local.labels
  }
  subset {
    address {
      ip = "10.1.0.4"
    }
    port {
      port = 80
    }
  }
}
