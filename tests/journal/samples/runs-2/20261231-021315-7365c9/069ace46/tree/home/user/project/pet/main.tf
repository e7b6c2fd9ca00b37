resource "random_pet" "it" {}
