terraform {
  required_providers {
    random = {
      source  = "hashicorp/random"
      version = ">= 3.5"
    }
  }
}

resource "random_pet" "subnet" {
  count = 2
}

output "subnets" {
  value = random_pet.subnet[*].id
}
