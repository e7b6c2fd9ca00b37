"""A folder of units whose one module makes a file, and whose hooks write to a log."""

import textwrap

MODULE = """
variable "cloud" {}
variable "name" {}
variable "content" { default = "made" }
resource "local_file" "it" {
  filename = "${var.cloud}/${var.name}"
  content  = var.content
}
output "content" { value = local_file.it.content }
"""


class Live:
    def __init__(self, folder):
        self.folder, self.cloud, self._log = folder / "live", folder / "cloud", folder / "hooks.log"
        self.cloud.mkdir()
        self._log.touch()
        root = f'inputs = {{\ncloud = "{self.cloud}"\nname = basename(get_terragrunt_dir())\n}}\n'
        self.write({"root.hcl": root, "modules/file/main.tf": MODULE})

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(textwrap.dedent(text), "utf-8")

    def unit(self, name, rest="", terraform=""):
        """`terraform` goes inside that block."""
        include = 'include "root" { path = find_in_parent_folders("root.hcl") }'
        text = f'{include}\nterraform {{\nsource = "../modules//file"\n{terraform}\n}}\n{rest}\n'
        self.write({f"{name}/terragrunt.hcl": text})
        return self.folder / name

    def hook(self, kind, name, *commands, then="true", more=""):
        """It logs its name, its command and what is in the cloud, and then runs `then`."""
        script = f"echo {name} $TG_CTX_COMMAND $(ls {self.cloud}) >> {self._log}; {then}"
        listed = ", ".join(f'"{command}"' for command in commands)
        return f'{kind}_hook "{name}" {{\ncommands = [{listed}]\nexecute = ["sh", "-c", "{script}"]\n{more}\n}}\n'

    @property
    def logged(self):
        return self._log.read_text().splitlines()

    @property
    def made(self):
        return {path.name: path.read_text() for path in self.cloud.iterdir()}


def dependency(name, more=""):
    return f'dependency "{name}" {{\nconfig_path = "../{name}"\n{more}\n}}\n'
