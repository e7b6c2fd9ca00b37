variable "name" {}
variable "last" { default = "true" }
resource "terraform_data" "first" {
  input = var.name
  provisioner "local-exec" { command = "touch $CLOUD/${self.input}" }
  provisioner "local-exec" {
    when    = destroy
    command = "rm $CLOUD/${self.input}"
  }
}
import {
  to = random_integer.theirs
  id = "7,1,9"
}
resource "random_integer" "theirs" {
  min = 1
  max = 9
  provisioner "local-exec" {
    when    = destroy
    command = "rm $CLOUD/theirs"
  }
}
resource "terraform_data" "last" {
  depends_on = [terraform_data.first, random_integer.theirs]
  provisioner "local-exec" { command = var.last }
}
