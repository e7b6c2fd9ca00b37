terraform {
  required_providers {
    random = {
      source  = "hashicorp/random"
      version = ">= 3.5"
    }
    time = {
      source  = "hashicorp/time"
      version = ">= 0.11"
    }
  }
}

resource "random_pet" "finished" {}

# It stands for hours of work. An interrupt can overtake its create call, and must then sit it out.
resource "time_sleep" "slow" {
  depends_on      = [random_pet.finished]
  create_duration = "50s"
}
