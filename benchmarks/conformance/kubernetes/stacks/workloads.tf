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

resource "kubernetes_deployment_v1" "it" {
  metadata {
    name   = local.name
    labels = local.labels
  }
  wait_for_rollout = false
  spec {
    selector {
      match_labels = { app = "a" }
    }
    template {
      metadata {
        labels = { app = "a" }
      }
      spec {
        container {
          name  = "web"
          image = local.image
        }
      }
    }
  }
}

resource "kubernetes_deployment" "it" {
  metadata {
    name   = "old-${local.name}"
    labels = local.labels
  }
  wait_for_rollout = false
  spec {
    replicas = 2
    strategy {
      type = "RollingUpdate"
    }
    selector {
      match_labels = { app = "b" }
    }
    template {
      metadata {
        labels = { app = "b" }
      }
      spec {
        container {
          name = "web"
          resources {
            limits = { cpu = "1" }
          }
          image = "registry.example:5000/web"
        }
      }
    }
  }
}

resource "kubernetes_daemon_set_v1" "it" {
  metadata {
    name   = local.name
    labels = local.labels
  }
  wait_for_rollout = false
  spec {
    selector {
      match_labels = { app = "c" }
    }
    template {
      metadata {
        labels = { app = "c" }
      }
      spec {
        container {
          name  = "web"
          image = local.image
        }
      }
    }
  }
}

resource "kubernetes_daemonset" "it" {
  metadata {
    name   = "old-${local.name}"
    labels = local.labels
  }
  wait_for_rollout = false
  spec {
    selector {
      match_labels = { app = "d" }
    }
    template {
      metadata {
        labels = { app = "d" }
      }
      spec {
        container {
          name  = "web"
          image = "nginx:latest"
        }
      }
    }
  }
}

resource "kubernetes_stateful_set_v1" "it" {
  metadata {
    name   = local.name
    labels = local.labels
  }
  wait_for_rollout = false
  spec {
    service_name = "e"
    selector {
      match_labels = { app = "e" }
    }
    template {
      metadata {
        labels = { app = "e" }
      }
      spec {
        container {
          name  = "web"
          image = local.image
        }
      }
    }
    volume_claim_template {
      metadata {
        name = "data"
      }
      spec {
        access_modes = ["ReadWriteOnce"]
        resources {
          requests = { storage = "1Gi" }
        }
      }
    }
  }
}

resource "kubernetes_job_v1" "it" {
  metadata {
    name   = local.name
    labels = local.labels
  }
  wait_for_completion = false
  spec {
    template {
      metadata {
        labels = { app = "f" }
      }
      spec {
        restart_policy = "Never"
        container {
          name  = "web"
          image = "busybox:1"
        }
      }
    }
  }
}

resource "kubernetes_cron_job_v1" "it" {
  metadata {
    name   = local.name
    labels = local.labels
  }
  spec {
    schedule = local.updated ? "0 2 * * *" : "0 1 * * *"
    job_template {
      metadata {}
      spec {
        template {
          metadata {
            labels = { app = "g" }
          }
          spec {
            restart_policy = "Never"
            container {
              name  = "web"
              image = "busybox:1"
            }
          }
        }
      }
    }
  }
}

resource "kubernetes_pod_v1" "it" {
  metadata {
    name   = local.name
    labels = local.labels
  }
  target_state = ["Pending"]
  spec {
    automount_service_account_token = false
    container {
      name  = "web"
      image = "nginx:1.27"
    }
  }
}

resource "kubernetes_horizontal_pod_autoscaler_v2" "it" {
  metadata {
    name   = local.name
    labels = local.labels
  }
  spec {
    max_replicas = local.updated ? 5 : 3
    scale_target_ref {
      api_version = "apps/v1"
      kind        = "Deployment"
      name        = "web"
    }
  }
}

resource "kubernetes_horizontal_pod_autoscaler_v1" "it" {
  metadata {
    name   = "old-${local.name}"
    labels = local.labels
  }
  spec {
    max_replicas = local.updated ? 5 : 3
    scale_target_ref {
      api_version = "apps/v1"
      kind        = "Deployment"
      name        = "api"
    }
  }
}

resource "kubernetes_pod_disruption_budget_v1" "it" {
  metadata {
    name   = local.name
    labels = local.labels
  }
  spec {
    max_unavailable = 1
    selector {
      match_labels = { app = "a" }
    }
  }
}

resource "kubernetes_priority_class_v1" "it" {
  metadata {
    name   = local.name
    labels = local.labels
  }
  value       = 100
  description = local.note
}
