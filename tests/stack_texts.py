"""Small inline stacks that several test modules use."""

from pytest_tfharness.protocol.requests import NoteProbe

PET = """
variable "length" {
  type    = number
  default = 2
}
resource "random_pet" "name" {
  length = var.length
}
output "name" {
  value = random_pet.name.id
}
"""

# Its "cloud resource" is a file outside the workspace.
FILE = """
variable "path" {
  type = string
}
variable "content" {
  default = "made"
  validation {
    condition     = var.content != "forbidden"
    error_message = "That content is not allowed."
  }
}
resource "local_file" "it" {
  filename = var.path
  content  = var.content
}
output "path" {
  value = local_file.it.filename
}
"""

# Appends "+NAME" to a log when it is created, and "-NAME" when it is destroyed.
LOGGED = """
variable "log" {}
variable "name" {}
variable "upstream" {
  default = null
}
variable "command" {
  default = "true"
}
resource "terraform_data" "it" {
  input = { log = var.log, name = var.name, upstream = var.upstream }
  provisioner "local-exec" {
    command     = "${var.command} && echo \\"+$NAME\\" >> \\"$LOG\\""
    environment = { LOG = self.input.log, NAME = self.input.name }
  }
  provisioner "local-exec" {
    when        = destroy
    command     = "echo \\"-$NAME\\" >> \\"$LOG\\""
    environment = { LOG = self.input.log, NAME = self.input.name }
  }
}
output "name" {
  value = terraform_data.it.output.name
}
"""

# Its "cloud resource" is a file named after its id, in the folder $CLOUD.
BY_ID = """
variable "generation" {
  default = null
}
resource "terraform_data" "it" {
  triggers_replace = var.generation
  provisioner "local-exec" {
    command = "touch $CLOUD/${self.id} && test -z $FAIL"
  }
  provisioner "local-exec" {
    when    = destroy
    command = "rm $CLOUD/${self.id}"
  }
}
"""

ECHO = """
variable "value" {
  type = any
}
output "value" {
  value = var.value
}
"""


def logged(tf, log, name, upstream=None, command="true", **arguments):
    variables = {"log": log, "name": name, "upstream": upstream, "command": command}
    return tf.workspace(hcl=LOGGED, name=name, vars=variables, **arguments)


def require_destroy(ws):
    """Have teardown run the engine although the stack is inert, as it does for a probe."""
    ws._runner.state.client.ask(NoteProbe(ws._runner.state.id))


PASSPHRASE = {"phrase": "seven-green-kettles-on-a-wall"}
# A command gives the key, because stretching one with PBKDF2 adds seconds to each of the engine's commands.
ENCRYPTED = """
variable "phrase" { sensitive = true }
terraform {
  encryption {
    key_provider "external" "main" {
      command = [
        "sh", "-c", "echo $0; cat >/dev/null; echo $1",
        jsonencode({ magic = "OpenTofu-External-Key-Provider", version = 1 }),
        jsonencode({
          keys = { encryption_key = base64sha256(var.phrase), decryption_key = base64sha256(var.phrase) }
          meta = { external_data = {} }
        }),
      ]
    }
    method "aes_gcm" "main" { keys = key_provider.external.main }
    state { method = method.aes_gcm.main }
    plan { method = method.aes_gcm.main }
  }
}
"""
