terraform {
  required_providers {
    kubernetes = {
      source  = "hashicorp/kubernetes"
      version = "3.1.0"
    }
    tls = {
      source  = "hashicorp/tls"
      version = ">= 4.0"
    }
  }
}

variable "host" {
  type = string
}

variable "authority" {
  description = "The cluster's CA certificate."
  type        = string
}

variable "token" {
  type      = string
  sensitive = true
}

provider "kubernetes" {
  host                   = var.host
  cluster_ca_certificate = var.authority
  token                  = var.token
}

resource "tls_private_key" "user" {
  algorithm   = "ECDSA"
  ecdsa_curve = "P256"
}

resource "tls_cert_request" "user" {
  private_key_pem = tls_private_key.user.private_key_pem

  subject {
    common_name = "deployer"
  }
}

resource "kubernetes_certificate_signing_request_v1" "user" {
  auto_approve = true

  metadata {
    generate_name = "deployer-"
  }

  spec {
    request     = tls_cert_request.user.cert_request_pem
    signer_name = "kubernetes.io/kube-apiserver-client"
    usages      = ["client auth"]
  }
}
