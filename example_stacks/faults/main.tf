terraform {
  required_providers {
    random = {
      source  = "hashicorp/random"
      version = ">= 3.5"
    }
  }
}

resource "random_pet" "first" {}

resource "random_pet" "second" {
  prefix = random_pet.first.id
}

resource "random_pet" "third" {
  prefix = random_pet.second.id
}
