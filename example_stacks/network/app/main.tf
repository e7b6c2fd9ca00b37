terraform {
  required_providers {
    random = {
      source  = "hashicorp/random"
      version = ">= 3.5"
    }
  }
}

variable "subnets" {
  type = list(string)
}

resource "random_pet" "server" {
  for_each = toset(var.subnets)
  prefix   = each.key
}

output "subnets" {
  value = var.subnets
}
