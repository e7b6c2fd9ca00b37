"""The user's CLI configuration. It is HCL 1, which the grammar for stacks does not accept."""

from __future__ import annotations

import itertools
import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pytest_tfharness.config.files import names_in
from pytest_tfharness.config.syntax import quote

_TOKEN = re.compile(
    r'(?P<skip>(?:#|//)[^\n]*|/\*.*?\*/|<<-?(\w+)\r?\n.*?^\s*\2\s*?$)|"(?:[^"\\\n]|\\.)*"|[\w.-]+|[{}]',
    re.DOTALL | re.MULTILINE,
)
_INSTALLATION = ("provider_installation",)
_OVERRIDES = ("provider_installation", "dev_overrides")
_DOWNLOADING = ("direct", "network_mirror", "oci_mirror")


@dataclass(frozen=True)
class Download:
    """A method of `provider_installation` that uses the network. `location` is a mirror's URL or its template."""

    kind: str
    location: str = field(repr=False)
    include: tuple[str, ...]
    exclude: tuple[str, ...]


@dataclass(frozen=True)
class CliConfig:
    path: Path | None
    text: str = field(repr=False)
    """All the files that the engine would load, as one HCL text. It can hold registry tokens."""
    has_installation: bool
    dev_overrides: Mapping[str, str]
    """Source address, as the user spelt it, to folder."""
    implied_mirrors: tuple[Path, ...]
    """The folders that the engine searches for providers when there is no `provider_installation`."""
    sources: str
    """The settings that say where providers and modules come from, without comments, layout or credentials."""
    downloads: tuple[Download, ...]
    """The ways in which a provider may come over the network."""
    registries: Mapping[str, str]
    """Host name to the URL of its providers, where a `host` block gives one."""
    plugin_cache: str
    """The folder that it, or the environment, names as the plugin cache. Empty if there is none."""


@dataclass
class _Block:
    names: tuple[str, ...]
    """The names of the blocks that hold it, and then its own."""
    start: int
    """The offset after its opening brace. `end` is the one after its closing brace."""
    end: int = 0
    words: list[str] = field(default_factory=list)
    """The names and values directly inside it."""


def read_cli_config(env: Mapping[str, str], *, tofu: bool) -> CliConfig:
    """What an engine started with `env` would load. Whatever cannot be read counts as absent."""
    home = Path(env.get("HOME") or os.path.expanduser("~"))
    folder = home / ".terraform.d"
    candidates = [home / ".tofurc", home / ".terraformrc"] if tofu else [home / ".terraformrc"]
    if tofu and env.get("XDG_CONFIG_HOME"):
        candidates.append(Path(env["XDG_CONFIG_HOME"], "opentofu/tofurc"))
        folder = folder if os.path.exists(folder) else Path(env["XDG_CONFIG_HOME"], "opentofu")
    others = [folder / name for name in sorted(names_in(folder)) if name.endswith((".tfrc", ".tfrc.json"))]
    if named := env.get("TF_CLI_CONFIG_FILE") or env.get("TERRAFORM_CONFIG"):
        candidates, others = [Path(named)], []
    path = next(filter(os.path.isfile, candidates), None)
    text = "\n".join(_read(file) for file in (path, *others) if file and os.path.isfile(file))
    blocks = list(_blocks(text))
    overrides = {
        _unquote(key): _unquote(value)
        for block in blocks
        if block.names == _OVERRIDES
        for key, value in zip(block.words[::2], block.words[1::2], strict=False)
    }
    has_installation = any(block.names == _INSTALLATION for block in blocks)
    methods = [block for block in blocks if block.names[:-1] == _INSTALLATION and block.names != _OVERRIDES]
    methods = methods if has_installation else [_Block((*_INSTALLATION, "direct"), 0)]
    services = [block for block in blocks if block.names[-1:] == ("services",)]
    sources = json.dumps([[block.names, *map(_unquote, block.words)] for block in (*methods, *services)])
    return CliConfig(
        path=path,
        text=text,
        has_installation=has_installation,
        dev_overrides=overrides,
        implied_mirrors=_implied_mirrors(env, home, tofu),
        sources=re.sub(r'(?<=://)[^/\s"]*@', "", sources),
        downloads=tuple(_download(block) for block in methods if block.names[-1] in _DOWNLOADING),
        registries={
            host.lower(): url
            for block in services
            for host in block.names[-2:-1]
            for name, url in itertools.pairwise(map(_unquote, block.words))
            if name == "providers.v1"
        },
        plugin_cache=env.get("TF_PLUGIN_CACHE_DIR") or _plugin_cache(blocks[-1], env),
    )


def with_dev_overrides(config: CliConfig, overrides: Mapping[str, str]) -> str:
    """The user's configuration plus `overrides`, which win over the user's own for the same provider."""
    if not overrides:
        return config.text
    lines = "".join(f"    {quote(address)} = {quote(folder)}\n" for address, folder in overrides.items())
    ours = f"\n  dev_overrides {{\n{lines}  }}\n"
    blocks = list(_blocks(config.text))
    # The engine wants overrides before every other method, and lets the last one win.
    places = [block.end for block in blocks if block.names == _OVERRIDES]
    places = places or [block.start for block in blocks if block.names == _INSTALLATION]
    if places:
        return config.text[: places[-1]] + ours + config.text[places[-1] :]
    # Any provider_installation block turns the default search off, so spell that out.
    mirrors = "".join(
        f"  filesystem_mirror {{\n    path = {quote(str(mirror))}\n  }}\n" for mirror in config.implied_mirrors
    )
    local = sorted(
        {
            quote("/".join(path.parts[-3:]))
            for mirror in config.implied_mirrors
            for path in mirror.glob("*.*/*/*/")
            if re.fullmatch(r"[\w.:-]+/[a-zA-Z0-9-]+/[a-zA-Z0-9-]+", "/".join(path.parts[-3:]))
        }
    )
    direct = f"  direct {{\n    exclude = [{', '.join(local)}]\n  }}\n"
    return f"{config.text}\nprovider_installation {{{ours}{mirrors}{direct}}}\n"


def _download(method: _Block) -> Download:
    settings: dict[str, list[str]] = {"url": [], "repository_template": [], "include": [], "exclude": []}
    current: list[str] = []
    for word in map(_unquote, method.words):
        if word in settings:
            current = settings[word]
        else:
            current.append(word)
    location = next(iter(settings["url"] + settings["repository_template"]), "")
    return Download(method.names[-1], location, tuple(settings["include"]), tuple(settings["exclude"]))


def _plugin_cache(file: _Block, env: Mapping[str, str]) -> str:
    words = map(_unquote, file.words)
    named = next((value for name, value in itertools.pairwise(words) if name == "plugin_cache_dir"), "")
    return re.sub(r"\$(?:(\w+)|\{(\w+)\})", lambda found: env.get(found[1] or found[2], ""), named)


def _implied_mirrors(env: Mapping[str, str], home: Path, tofu: bool) -> tuple[Path, ...]:
    data = env.get("XDG_DATA_HOME") or str(home / ".local/share")
    shared = (env.get("XDG_DATA_DIRS") or "/usr/local/share:/usr/share").split(":")
    on_macos = "Library/Application Support/io.terraform/plugins"
    folders = [home / ".terraform.d/plugins", home / on_macos, Path("/", on_macos)]
    folders += [Path(base, "terraform/plugins") for base in (data, *shared)]
    if tofu:
        folders.append(Path(data, "opentofu/plugins"))
    return tuple(filter(os.path.isdir, folders))


def _read(path: Path) -> str:
    try:
        text = path.read_bytes().decode("utf-8-sig", "replace")
    except OSError:
        return ""
    if not text.lstrip().startswith("{"):
        return text
    try:
        return "".join(_as_hcl(json.loads(text)))
    except (ValueError, RecursionError):
        return text


def _as_hcl(settings: Mapping[str, object]) -> Iterator[str]:
    for name, value in settings.items():
        if bodies := [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]:
            yield from (f"{quote(name)} {{\n{''.join(_as_hcl(body))}}}\n" for body in bodies)
        elif value is not None:
            yield f"{quote(name)} = {json.dumps(value, ensure_ascii=False)}\n"


def _blocks(text: str) -> Iterator[_Block]:
    """The blocks at any depth, in the order in which they close. The last is the whole text, which has no name."""
    stack = [_Block((), 0)]
    for token in _TOKEN.finditer(text):
        current = stack[-1]
        if token[0] == "{":
            name = _unquote(current.words.pop()) if current.words else ""
            stack.append(_Block((*current.names, name), token.end()))
        elif token[0] == "}" and len(stack) > 1:
            current.end = token.end()
            yield stack.pop()
        elif not token["skip"]:
            current.words.append(token[0])
    yield stack[0]


def _unquote(word: str) -> str:
    try:
        return str(json.loads(word))
    except ValueError:
        return word.strip('"')
