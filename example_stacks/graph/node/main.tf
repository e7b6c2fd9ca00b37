terraform {
  required_providers {
    random = {
      source  = "hashicorp/random"
      version = ">= 3.5"
    }
  }
}

variable "upstream" {
  description = "The name that each stack this one needs came up with."
  type        = map(string)
}

resource "random_pet" "this" {
  keepers = var.upstream
}

output "name" {
  value = random_pet.this.id
}
