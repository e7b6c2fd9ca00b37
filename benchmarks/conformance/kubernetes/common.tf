variable "step" {
  type = string
}

# The API server's `host`, `authority` and `token`, and the `charts` repository.
variable "cluster" {
  type = map(string)
}

locals {
  updated  = var.step != "create"
  replaced = var.step == "replace"
  name     = local.replaced ? "second" : "first"
  note     = local.updated ? "new" : "old"
  labels   = { note = local.note }
  image    = local.updated ? "nginx:1.28" : "nginx:1.27"
}
