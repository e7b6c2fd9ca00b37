"""Brings a working directory to where `init` would, running as little of `init` as it safely can."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from pytest_tfharness.config.cli_config import read_cli_config
from pytest_tfharness.config.configuration import Configuration, read_configuration
from pytest_tfharness.config.files import data_folder
from pytest_tfharness.config.testfiles import DEFAULT_FOLDER, read_test_files
from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine import mirror as mirrors
from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.engine.home import Home, locked, private_folder, write_atomically
from pytest_tfharness.engine.provider_sources import Sources
from pytest_tfharness.engine.selections import Selection, Selections, read_lock, write_lock
from pytest_tfharness.engine.stored import CacheFormat
from pytest_tfharness.model.engine import Engine, dump_engine, is_tofu, registry
from pytest_tfharness.model.values import digest

if TYPE_CHECKING:
    from pytest_tfharness.engine.installer import Installer, RunInit

# In the engine's data folder: what was last initialised there, and with which providers.
_STAMP = CacheFormat(1, dict[str, Any])
_STAMP_FILE = "tfharness.json"
_MANIFEST = "modules/modules.json"


class InitFailed(Exception):
    """A step of `init` failed. Whoever supplied `Initialiser.run` has its output."""


def read_for_engine(
    engine: Engine,
    root: Path,
    env: Mapping[str, str],
    tests: str | None = None,
    origin: Callable[[Path], Path] = lambda path: path,
) -> Configuration:
    """The configuration as that engine, in that environment, would load it."""
    tests = _test_folder(engine, tests)
    found = read_configuration(root, tofu=is_tofu(engine), data=data_folder(root, env), tests=tests, origin=origin)
    return replace(found, encrypted=True) if is_tofu(engine) and env.get("TF_ENCRYPTION") else found


def _test_folder(engine: Engine, given: str | None) -> str | None:
    return (given or DEFAULT_FOLDER) if engine.version >= "1.6" else None


@dataclass(frozen=True)
class Initialiser:
    engine: Engine
    home: Home
    root: Path
    env: Mapping[str, str]
    mirror: Path | None
    backend_flags: Sequence[str]
    # Changes when the backend's settings do.
    backend_digest: str
    # Changes when the variables do, which can change a module's source.
    variables_digest: str
    # The value of the command's `-test-directory`, if it has one.
    tests: str | None
    # Runs the engine with extra environment variables, and says whether it succeeded.
    run: Callable[[list[str], dict[str, str]], bool]
    # The same, for an attempt whose failure is not the one to report.
    try_run: Callable[[list[str], dict[str, str]], bool]
    # A teardown keeps to the packages that made the objects, whatever has become of their sources.
    teardown: bool
    # Raises if the caller no longer wants to wait.
    check_wanted: Callable[[], None]

    @property
    def _data(self) -> Path:
        return data_folder(self.root, self.env)

    def read(self) -> Configuration:
        return read_for_engine(self.engine, self.root, self.env, self.tests)

    def fetch_modules(self) -> Configuration:
        """Download remote modules if need be, since only they can say which providers they use."""
        configuration = self.read()
        if configuration.has_remote_modules and self._stamp().get("modules") != self._modules_digest(configuration):
            self.get()
            return self.read()
        return configuration

    def ensure(
        self, configuration: Configuration, in_state: frozenset[str], supplied: frozenset[str], *, force: bool
    ) -> Selection:
        """Initialise the folder, unless it already is as it should be, and return the providers that it has.

        `in_state` are providers that the state needs; `supplied` ones are reattached or overridden.
        """
        stamp = self._stamp()
        lock = read_lock(self.root)
        previous = msgspec.convert(stamp["selection"], Selection) if stamp else None
        # A lock file that only we wrote must not pin what a later edit to the stack would choose.
        own_lock = stamp["own_lock"] if previous and previous.lock == lock else lock
        wanted = (frozenset(configuration.providers) | in_state) - supplied
        current = {
            "root": str(self.root),
            "modules": self._modules_digest(configuration),
            "providers": configuration.providers_digest,
            "backend": self.backend_digest,
            "own_lock": own_lock,
        }
        if previous and not force and all(stamp[name] == value for name, value in current.items()):
            installed = {p.address for p in previous.packages if (self._data / "providers" / p.place).exists()}
            if previous.lock == lock and wanted <= installed and previous.intact:
                return previous

        if stamp:
            # It is no longer true of the folder, and still says whose the lock file is.
            _STAMP.write(self._data / _STAMP_FILE, {**stamp, "root": None})
        sources = self._sources(wanted)
        try:
            locks = [lock, own_lock] if self.teardown and lock != own_lock else [own_lock]
            selection, ran_init = self._select(configuration, sources, wanted, supplied, locks)
            manifest = self._manifest(configuration)
            if not ran_init and (force or self.backend_digest or not self._modules_ready(configuration, manifest)):
                # A backend's state, or a test file, can need a provider that we have not heard of.
                installer = self._installer(sources, frozenset() if sources.downloads else wanted)
                if not installer.as_the_engine_would(self._init(self.run, wanted | supplied)):
                    raise InitFailed
                ran_init = True
        except BaseException:
            with swallowed(OSError):
                write_lock(self.root, lock)
            raise
        if ran_init and manifest:
            manifest.save()
        selection.install(self.root, self._data)
        self._data.mkdir(parents=True, exist_ok=True)
        _STAMP.write(self._data / _STAMP_FILE, {**current, "selection": asdict(selection)})
        return selection

    def installed(self) -> Selection:
        """The providers that are installed now, for a folder that another run initialised."""
        stamp = self._stamp()
        return msgspec.convert(stamp["selection"], Selection) if stamp else Selection(None, ())

    def run_own_init(self, spec: CommandSpec, run: RunInit) -> None:
        """Run the test's own `init`. It too keeps to the mirror, uses the store, and spares the user's plugin cache."""
        wanted = frozenset(self.read().providers)
        sources = self._sources(wanted)
        if spec.value("plugin-dir"):
            sources = Sources(sources.mirror)
        self._installer(sources, wanted).as_the_engine_would(
            run, upgrade=spec.is_on("upgrade"), adds_hashes=spec.value("lockfile") != "readonly"
        )

    def _manifest(self, configuration: Configuration) -> Manifest | None:
        if not configuration.has_modules or configuration.has_remote_modules:
            return None
        name = f"{self.engine.name}-{self.engine.version}-{configuration.modules_digest[:32]}.json"
        return Manifest(self.home.cache / "modules" / name, self.root, self._data)

    def _modules_ready(self, configuration: Configuration, manifest: Manifest | None) -> bool:
        return manifest.restore() if manifest else not configuration.has_modules

    def _select(
        self,
        configuration: Configuration,
        sources: Sources,
        wanted: frozenset[str],
        supplied: frozenset[str],
        locks: Sequence[str | None],
    ) -> tuple[Selection, bool]:
        """With the first of these lock files that works. Also says whether that took an `init`."""
        identity = [dump_engine(self.engine), configuration.providers_digest, sorted(wanted), sources.settings]
        listings = [mirrors.listing(folder, wanted) for folder in sources.on_disk]
        for lock in locks:
            write_lock(self.root, lock)
            if not wanted and lock is None:
                return Selection(None, ()), False
            cache, key = Selections(self.home.cache / "providers"), digest([identity, listings, lock, self.teardown])
            if selection := cache.find(key):
                return selection, False
            with locked(cache.folder / f"{key}.lock", self.check_wanted):
                if selection := cache.find(key):
                    return selection, False
                if selection := self._installer(sources, wanted).install(
                    self._init(self.run, supplied),
                    lambda skipped: self._init(self.try_run, supplied | skipped),
                    teardown=self.teardown,
                ):
                    cache.publish(key, selection)
                    return selection, True
        raise InitFailed

    def _sources(self, wanted: frozenset[str]) -> Sources:
        return Sources(self.mirror) if self.mirror else Sources.of(self.engine, self.home, self.root, self.env, wanted)

    def _installer(self, sources: Sources, wanted: frozenset[str]) -> Installer:
        from pytest_tfharness.engine.installer import Installer

        return Installer(self.home, self.root, self._data, sources, wanted, self.check_wanted, self._unreachable)

    def _unreachable(self, addresses: frozenset[str]) -> frozenset[str]:
        from pytest_tfharness.engine.outages import unreachable

        config = read_cli_config(self.env, tofu=is_tofu(self.engine))
        return unreachable(addresses, config, self.env, registry(self.engine))

    def _init(self, run: Callable[[list[str], dict[str, str]], bool], skipped: frozenset[str]) -> RunInit:
        words = ["init", "-input=false", "-no-color", *self.backend_flags, *self._test_flags]
        return lambda flags, env: run([*words, *flags], {**env, **_skipping(skipped)})

    def get(self) -> None:
        """Download the modules, whether or not they seem to be there."""
        from pytest_tfharness.engine.module_cache import ModuleCache
        from pytest_tfharness.engine.module_store import ModuleStore

        tests = _test_folder(self.engine, self.tests)
        cache = ModuleCache(
            store=ModuleStore(self.home.cache / "modules", self.check_wanted),
            root=self.root,
            env=self.env,
            engine=self.engine,
            helpers=read_test_files(self.root, tests).helpers if tests else (),
            settings=read_cli_config(self.env, tofu=is_tofu(self.engine)).sources,
            variables_digest=self.variables_digest,
        )
        cache.around(lambda: self._step(["get", "-no-color", *self._test_flags], {}))

    @property
    def _test_flags(self) -> list[str]:
        return [f"-test-directory={self.tests}"] if self.tests else []

    def _modules_digest(self, configuration: Configuration) -> str:
        return configuration.modules_digest + (self.variables_digest if configuration.has_computed_sources else "")

    def _step(self, args: list[str], env: dict[str, str]) -> None:
        if not self.run(args, env):
            raise InitFailed

    def _stamp(self) -> dict[str, Any]:
        return _STAMP.read(self._data / _STAMP_FILE) or {}


def _skipping(providers: frozenset[str]) -> dict[str, str]:
    """The environment that makes `init` skip these providers, by claiming that they are reattached.

    `init` neither installs nor hashes a reattached provider, and never connects to it.
    """
    socket = {"Network": "unix", "String": os.devnull}
    entry = {"Protocol": "grpc", "ProtocolVersion": 5, "Pid": os.getpid(), "Test": True, "Addr": socket}
    return {"TF_REATTACH_PROVIDERS": json.dumps(dict.fromkeys(sorted(providers), entry)) if providers else ""}


@dataclass(frozen=True)
class Manifest:
    """For a stack whose modules are all local, `init` only lists where they are, so that list is kept for next time.

    `kept` is a file in the cache, named for the engine and the module calls.
    """

    kept: Path
    root: Path
    data: Path

    def save(self) -> None:
        self._copy(self.data / _MANIFEST, self.kept)

    def restore(self) -> bool:
        return self._copy(self.kept, self.data / _MANIFEST)

    def _copy(self, source: Path, target: Path) -> bool:
        with swallowed(OSError, ValueError, LookupError, TypeError):
            content = source.read_bytes()
            folders = [module["Dir"] for module in json.loads(content)["Modules"]]
            # An absolute path would lead into another workspace, and `init` explains a missing folder best.
            if all(not os.path.isabs(folder) and (self.root / folder).is_dir() for folder in folders):
                private_folder(target.parent)
                write_atomically(target, content)
                return True
        return False
