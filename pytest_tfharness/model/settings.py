"""The options that a harness runs with."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pytest_tfharness.model.durations import parse_duration
from pytest_tfharness.model.errors import UsageError, suggest


@dataclass(frozen=True)
class Settings:
    mirror: Path | None
    relay: bool
    keep: str
    grace: float
    cleanup_timeout: float
    debug: Path | None
    retry_pause: float = 0.5

    @classmethod
    def read(cls, option: Callable[[str], str | None]) -> Settings:
        """`option` gives the text of an option by its name, such as "mirror", or None if it is not set."""

        def one_of(name: str, *allowed: str) -> str:
            value = option(name) or allowed[0]
            if value not in allowed:
                raise UsageError(f'--tfh-{name} cannot be "{value}".{suggest(value, allowed)}')
            return value

        def path(name: str) -> Path | None:
            return Path(text).expanduser().absolute() if (text := option(name)) else None

        return cls(
            mirror=path("mirror"),
            relay=one_of("providers", "relay", "native") == "relay",
            keep=one_of("keep", "never", "failed", "always"),
            grace=duration_option("grace", option("grace") or "60s"),
            cleanup_timeout=duration_option("cleanup-timeout", option("cleanup_timeout") or "1h"),
            debug=path("debug"),
            retry_pause=duration_option("retry-pause", option("retry_pause") or "0.5s"),
        )


def duration_option(flag: str, text: str) -> float:
    try:
        return parse_duration(text)
    except UsageError as error:
        raise UsageError(f"--tfh-{flag}: {error}") from None
