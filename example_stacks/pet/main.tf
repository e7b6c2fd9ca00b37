terraform {
  required_providers {
    random = {
      source  = "hashicorp/random"
      version = ">= 3.5"
    }
  }
}

variable "length" {
  type    = number
  default = 2

  validation {
    condition     = var.length >= 1
    error_message = "A name needs at least one word."
  }
}

resource "random_pet" "name" {
  length = var.length
}

output "name" {
  value = random_pet.name.id
}
