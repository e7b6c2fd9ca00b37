"""The files that Terragrunt and the engine can read for a unit, from its text. Terragrunt is not run."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pytest_tfharness.config import files
from pytest_tfharness.config.files import has_configuration
from pytest_tfharness.config.syntax import Attribute, Block, Expression
from pytest_tfharness.features.changed.inputs import CannotFollow, Inputs, is_read_unasked
from pytest_tfharness.features.changed.stack_inputs import StackReader
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.staging.path_expressions import GAP
from pytest_tfharness.staging.places import ancestors, within

UNIT_FILE = "terragrunt.hcl"
_UNREAD_FILES = ("terragrunt.hcl.json", "terragrunt.autoinclude.hcl", "terragrunt.stack.hcl")
_BLOCKS = {
    *("", "locals", "include", "terraform", "extra_arguments", "remote_state", "dependency", "dependencies"),
    *("generate", "feature", "exclude", "errors", "retry", "ignore"),
}
_READS_FILE = re.compile(r"file(?:exists|md5|sha\d+|base64\w*)?|read_tfvars_file|mark_as_read")
_READS_NOTHING = re.compile(
    r"get_(?:env|platform|repo_root|path_(?:to|from)_repo_root|(?:parent_|original_)?terragrunt_dir|aws_\w+"
    r"|terraform_command\w*|default_retryable_errors)|path_relative_(?:to|from)_include|constraint_check|deep_merge"
    r"|(?:json|yaml|csv|url|base64)(?:en|de)code|to(?:bool|list|map|number|set|string)|cidr\w+|trim\w*|regex\w*"
    r"|set\w+|format\w*|coalesce\w*|sha\d+|(?:starts|ends)with|(?:all|any)true|str(?:contains|rev)|abs|basename|can"
    r"|ceil|chomp|chunklist|compact|concat|contains|dirname|distinct|element|flatten|floor|indent|index|join|keys"
    r"|length|lookup|lower|max|md5|merge|min|one|range|replace|reverse|slice|sort|split|substr|sum|timestamp|title"
    r"|try|upper|uuid|values|zipmap|if|in"
)
_CALL = re.compile(rf"(?<![\w.])(?<![a-zA-Z_]-)([a-z]\w*){GAP}\(")
_INTERPOLATION = re.compile(r"(?<!\$)\$\{(?:[^{}]|\{[^{}]*\})*\}")
_TOKEN = re.compile(r'\s*(?:(?P<quote>")|(?P<function>\w+)\s*\(|local\.(?P<local>[\w-]+))')
_PLAIN_TEXT = re.compile(r'(?:(?![$%]\{)[^"\\])*')
_DEEPEST = 20


def read_unit(folder: str, stacks: StackReader, sources: Mapping[str, Path], given: Sequence[str]) -> Inputs:
    """With the units that it depends on."""
    inputs, folders = Inputs(), [folder]
    for each in folders:
        unit = _Unit(inputs.follow(each), stacks.top, inputs)
        try:
            unit.read()
        except CannotFollow as doubt:
            raise CannotFollow(f"in {stacks.name(each)}, {doubt}") from None
        except UsageError:
            raise CannotFollow(f"a file of {stacks.name(each)} cannot be read") from None
        folders += sorted(unit.dependencies.difference(folders))
        for root in unit.roots or [unit.folder]:
            inputs.update(found := stacks.read(root, unit.added, sources, given))
            # The unit's own files are laid over the module's.
            root = os.path.realpath(root)
            for path in (path for path in found.trees if within(path, root)):
                inputs.add_tree(unit.folder + path.removeprefix(root))
            for path in (path for path in found.modules if within(path, root) and root not in (path, unit.folder)):
                inputs.add_module(own := unit.folder + path.removeprefix(root))
                if any(map(is_read_unasked, files.names_in(own))):
                    raise CannotFollow(f"{stacks.name(own)} is laid over a folder of the unit's source")
    return inputs


@dataclass(frozen=True)
class _File:
    path: str
    body: Block
    evaluated_in: str
    """What `get_terragrunt_dir()` gives: the unit's folder, unless the file is read by `read_terragrunt_config`."""
    depth: int


@dataclass
class _Unit:
    folder: str
    top: str
    inputs: Inputs
    roots: list[str] = field(default_factory=list)
    dependencies: set[str] = field(default_factory=set)
    added: dict[str, bytes] = field(default_factory=dict)

    def read(self) -> None:
        for name in _UNREAD_FILES:
            self.inputs.add_file(path := os.path.join(self.folder, name))
            if os.path.exists(path):
                raise CannotFollow(f"there is a {name}")
        self.inputs.add_file(values := os.path.join(self.folder, "terragrunt.values.hcl"))
        if os.path.exists(values):
            self._read_file(values, self.folder, 0)
        self.inputs.add_module(self.folder)
        for name in filter(is_read_unasked, files.names_in(self.folder)):
            self.added[name] = files.read_bytes(Path(self.folder, name), Path(name))
        self._read_file(os.path.join(self.folder, UNIT_FILE), self.folder, 0)

    def _read_file(self, path: str, evaluated_in: str, depth: int) -> None:
        if depth > _DEEPEST or not path.endswith(".hcl"):
            raise CannotFollow(f"{os.path.basename(path)} is not followed")
        self.inputs.add_file(path)
        file = _File(path, files.parse(files.read_bytes(Path(path), Path(path)), Path(path)).body, evaluated_in, depth)
        for block in file.body.walk():
            if block.type not in _BLOCKS:
                raise CannotFollow(f"the block {block.type} may run a program")
            for name, attribute in block.attributes.items():
                self._read_calls(attribute.text, file)
                self._read_attribute(block, name, attribute, file)

    def _read_attribute(self, block: Block, name: str, attribute: Attribute, file: _File) -> None:
        match block.type, name:
            case "include", "path":
                for path in self._paths(attribute.value, file):
                    self._read_file(os.path.normpath(path), file.evaluated_in, file.depth + 1)
            case "terraform", "source":
                paths = [os.path.normpath(path) for path in self._paths(attribute.value, file)]
                for path in paths:
                    self.inputs.add_module(path)
                if not any(map(has_configuration, paths)):
                    raise CannotFollow("the source is no local module")
                self.roots += filter(has_configuration, paths)
            case ("dependency", "config_path") | ("dependencies", "paths"):
                for value in _each(attribute.value):
                    paths = [os.path.normpath(path) for path in self._paths(value, file)]
                    for path in paths:
                        self.inputs.add_file(os.path.join(path, UNIT_FILE))
                    if not any(map(os.path.exists, paths)):
                        raise CannotFollow("a dependency is missing")
                    self.dependencies.update(map(os.path.realpath, filter(os.path.exists, paths)))
            case "extra_arguments", "required_var_files" | "optional_var_files" | "arguments":
                for value in _each(attribute.value):
                    word = self._text(value, file)
                    self._add_var_file(word.removeprefix("-").removeprefix("-").removeprefix("var-file="), file)
            case "generate", "contents":
                self._generate(block.literal_text("path"), attribute)
            case ("extra_arguments", "env_vars") if re.search(r"TF_CLI|\A[^{]", attribute.text):
                raise CannotFollow("env_vars may give the engine arguments")
            case "", "generate" | "terraform_binary":
                raise CannotFollow(f"the attribute {name} is not followed")

    def _add_var_file(self, name: str, file: _File) -> None:
        """The engine runs in a copy of the source, so a relative name may also be the module's."""
        if ".." in name.split("/") and not os.path.isabs(name):
            raise CannotFollow("an argument leads out of the module's folder")
        for start in (self.folder, *self.roots):
            self.inputs.add_file(os.path.join(start, name))
        if name.endswith((".tfvars", ".json")) and not os.path.isabs(name) and not self.roots:
            raise CannotFollow(
                f"{os.path.basename(file.path)} names a variables file of a module that it does not name"
            )

    def _generate(self, name: str | None, contents: Attribute) -> None:
        """Each interpolation is taken for a value. One that is not between quotes makes the file invalid."""
        text = contents.value
        if isinstance(text, Expression) and text.text.startswith("<<"):
            text = "\n".join(text.text.strip().split("\n")[1:-1])
        if not name or not isinstance(text, str):
            raise CannotFollow("a generated file is computed")
        if "${" in contents.text.replace("$${", ""):
            text = _INTERPOLATION.sub("${var.generated}", text)
        # Under a name of its own, since `if_exists` may keep the module's file.
        self.added[f"generated-{len(self.added)}-{os.path.basename(name)}"] = f"{text.replace('$${', '${')}\n".encode()

    def _read_calls(self, text: str, file: _File) -> None:
        for call in _CALL.finditer(text):
            if _READS_NOTHING.fullmatch(function := call[1]):
                continue
            if function == "find_in_parent_folders":
                self._evaluate(text[call.start() :], file)
                continue
            if function != "read_terragrunt_config" and not _READS_FILE.fullmatch(function):
                raise CannotFollow(f"{function}() may read any file")
            name, rest = self._evaluate(text[call.end() :], file)
            if not rest.lstrip().startswith((",", ")")):
                raise CannotFollow(f"{function}() is given a computed path")
            for path in self._paths(name, file):
                self.inputs.add_file(path)
                if function == "read_terragrunt_config" and os.path.exists(path):
                    path = os.path.normpath(os.path.join(path, UNIT_FILE) if os.path.isdir(path) else path)
                    self._read_file(path, os.path.dirname(path), file.depth + 1)

    def _paths(self, value: object, file: _File) -> list[str]:
        """Terragrunt takes some relative paths from the unit, and others from the file that has them."""
        text = self._text(value, file)
        return sorted({os.path.join(start, text) for start in (file.evaluated_in, os.path.dirname(file.path))})

    def _text(self, value: object, file: _File) -> str:
        if isinstance(value, str) and "${" not in value:
            return files.as_file_name(value)
        if isinstance(value, str | Expression):
            text, rest = self._evaluate(f'"{value}"' if isinstance(value, str) else value.text, file)
            if not rest.strip():
                return text
        raise _computed(file)

    def _evaluate(self, text: str, file: _File) -> tuple[str, str]:
        """The value of the string, call or local that `text` starts with, and the text after it."""
        if not (token := _TOKEN.match(text)) or file.depth > _DEEPEST:
            raise _computed(file)
        rest = text[token.end() :]
        if token["local"]:
            values = [block.value(token["local"]) for block in file.body.children("locals")]
            return self._text(next(iter(values), None), replace(file, depth=file.depth + 1)), rest
        if token["function"]:
            arguments = []
            while not (rest := rest.lstrip()).startswith(")"):
                argument, rest = self._evaluate(rest, file)
                arguments.append(argument)
                rest = rest.lstrip().removeprefix(",")
            return self._call(token["function"], arguments, file), rest[1:]
        value = ""
        while plain := _PLAIN_TEXT.match(rest):
            value, rest = value + files.as_file_name(plain[0]), rest[plain.end() :]
            if rest.startswith('"'):
                return value, rest[1:]
            if not rest.startswith("${"):
                break
            part, rest = self._evaluate(rest[2:], file)
            if not (rest := rest.lstrip()).startswith("}"):
                break
            value, rest = value + part, rest[1:]
        raise _computed(file)

    def _call(self, function: str, arguments: list[str], file: _File) -> str:
        here, own = file.evaluated_in, os.path.dirname(file.path)
        match function, arguments:
            case "find_in_parent_folders", _:
                for folder in ancestors(here):
                    self.inputs.add_file(path := os.path.join(folder, arguments[0] if arguments else UNIT_FILE))
                    if os.path.exists(path):
                        return path
                if len(arguments) > 1:
                    return arguments[1]
                # Terragrunt fails too, unless `try` is around the call. Either way it reads nothing there.
                return path
            case "get_terragrunt_dir", []:
                return here
            case "get_original_terragrunt_dir", []:
                return self.folder
            case "get_repo_root", []:
                return self.top
            case "get_path_to_repo_root", []:
                return os.path.relpath(self.top, here)
            case "dirname", [path]:
                return os.path.dirname(path) or "."
            case "basename", [path]:
                return os.path.basename(path.rstrip("/"))
            # Outside an included file, these three depend on which file is included.
            case "get_parent_terragrunt_dir", [] if own != here:
                return own
            case "path_relative_to_include", [] if own != here:
                return os.path.relpath(here, own)
            case "path_relative_from_include", [] if own != here:
                return os.path.relpath(own, here)
        raise _computed(file)


def _computed(file: _File) -> CannotFollow:
    return CannotFollow(f"{os.path.basename(file.path)} computes a path")


def _each(value: object) -> Iterator[object]:
    yield from value if isinstance(value, list) else [value]
