"""A device profile: what to build for a device, and how to run on it. See docs/devices.md."""

import os
import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from edge_devices.options import OPTIONS, PROVIDERS, Options
from edge_devices.runtime import ProviderError
from edge_devices.settings import Kind, SettingError, checked, table
from edge_devices.threads import THREADS

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

PRECISIONS = ("int8", "int4", "fp16", "fp32")

_BUILT_IN = Path(__file__).parent / "profiles"
_MAX_BYTES = 1 << 16
_SCALARS: dict[str, Kind] = {
    "precision": PRECISIONS,
    "threads": THREADS,
    "context": range(32, (1 << 20) + 1),
    "memory_mb": range(1, 1 << 30),
}


@dataclass(frozen=True)
class Profile:
    name: str
    providers: tuple[str, ...]
    """In the order to try them."""
    options: Mapping[str, Options] = field(default_factory=dict)
    """By provider."""
    precision: str = "int8"
    threads: int | None = None
    """The most that the model takes on the CPU."""
    context: int = 4096
    """The most tokens of prompt and answer together."""
    memory_mb: int | None = None
    """What the model may take of the device's memory, in millions of bytes."""

    def settings(self) -> dict[str, Any]:
        """What `parse_profile` takes."""
        given = {key: value for key, value in asdict(self).items() if value is not None}
        del given["name"]
        return given | {"providers": list(self.providers)}


def built_in_names() -> list[str]:
    return sorted(path.stem for path in _BUILT_IN.glob("*.toml"))


def load_profile(device: str | os.PathLike[str]) -> Profile:
    """The built-in profile of this name, or the one in this .toml file."""
    name = str(device).lower()
    if name in built_in_names():
        return _read(_BUILT_IN / f"{name}.toml")
    if name.endswith(".toml"):
        return _read(Path(device))
    raise ProviderError(
        f"unknown device {str(device)!r:.80}. Use one of {', '.join(built_in_names())}, or the "
        "path of a .toml file. To run a bundle, auto picks one."
    )


def parse_profile(name: str, settings: Any) -> Profile:
    """Raises SettingError."""
    entries = table("", settings, ["providers", *_SCALARS, "options"])
    providers = entries.get("providers")
    if not isinstance(providers, list) or not providers:
        raise SettingError('providers must list one or more. Write, say, providers = ["cpu"]')
    return Profile(
        name,
        tuple(dict.fromkeys(checked("a provider", each, PROVIDERS) for each in providers)),
        _options(entries.get("options", {})),
        **{
            key: checked(key, entries[key], kind)
            for key, kind in _SCALARS.items()
            if key in entries
        },
    )


def _options(written: Any) -> dict[str, Options]:
    return {
        provider: {
            name: checked(f"options.{provider}.{name}", value, OPTIONS[provider][name])
            for name, value in table(f"options.{provider}", options, OPTIONS[provider]).items()
        }
        for provider, options in table("options", written, PROVIDERS).items()
    }


def _read(path: Path) -> Profile:
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
        if len(content) > _MAX_BYTES:
            raise SettingError(f"it has more than {_MAX_BYTES:,} bytes. Name a device profile")
        return parse_profile(path.stem, tomllib.loads(content.decode("utf-8-sig")))
    except OSError as error:
        cause = f"the profile cannot be read: {error.strerror}. Check the path"
    except SettingError as error:
        cause = str(error)
    except UnicodeDecodeError:
        cause = "it is not UTF-8 text. Save it as UTF-8"
    except (ValueError, RecursionError) as error:
        cause = f"it is not valid TOML: {error}"
    raise ProviderError(f"{path}: {cause}{'' if cause.endswith('?') else '.'}")
