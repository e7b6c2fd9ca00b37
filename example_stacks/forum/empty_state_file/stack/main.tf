terraform {
  required_providers {
    random = {
      source  = "hashicorp/random"
      version = ">= 3.5"
    }
  }
}

variable "upstream" {
  description = "The name from the stack that this one needs, if it needs one."
  type        = string
  default     = null
}

resource "random_pet" "this" {
  prefix = var.upstream
}

output "name" {
  value = random_pet.this.id
}
