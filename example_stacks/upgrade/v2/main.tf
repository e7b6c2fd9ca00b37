terraform {
  required_providers {
    random = {
      source  = "hashicorp/random"
      version = ">= 3.5"
    }
  }
}

resource "random_pet" "web" {}

moved {
  from = random_pet.server
  to   = random_pet.web
}
