"""Device profiles: what to export for a device and how to run it (docs/reference/formats.md)."""

import os
import sys
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from edge_devices.errors import ProviderError
from edge_devices.host import THREAD_RANGE
from edge_devices.runtime import PROVIDERS, ProviderOptions

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

PRECISIONS = ("int8", "int4", "fp16", "fp32")
KV_CACHE_TYPES = ("int16", "int8")
"""The first is the default."""

AllowedValues = type[bool] | range | tuple[str, ...]
"""What a setting takes: true or false, a whole number in a range, or a name in any letter case."""

_BYTE_RANGE = range(1, 1 << 48)
ALLOWED_OPTIONS: dict[str, dict[str, AllowedValues]] = {
    "tensorrt": {
        "trt_auxiliary_streams": range(33),
        "trt_builder_optimization_level": range(6),
        "trt_max_workspace_size": _BYTE_RANGE,
    },
    "cuda": {
        "arena_extend_strategy": ("kNextPowerOfTwo", "kSameAsRequested"),
        "enable_cuda_graph": bool,
        "gpu_mem_limit": _BYTE_RANGE,
        "sdpa_kernel": range(1 << 16),
        "use_tf32": bool,
    },
    "cpu": {"allow_spinning": bool},
}
"""The options that a profile may set for each execution provider, under ONNX Runtime's names.

A profile travels in a bundle, so no option here may name a file or an address: some of ONNX
Runtime's load a library or call a pointer. CUDA_VISIBLE_DEVICES chooses among GPUs.
"""

_SCALAR_SETTINGS: dict[str, AllowedValues] = {
    "precision": PRECISIONS,
    "threads": THREAD_RANGE,
    "context": range(32, (1 << 20) + 1),
    "memory_mb": range(1, 1 << 30),
    "cpu_kernels": bool,
    "kv_cache": KV_CACHE_TYPES,
}
_BUILT_IN_FOLDER = Path(__file__).parent / "profiles"
_MAX_FILE_BYTES = 1 << 16


class SettingError(ValueError):
    """A profile has an invalid setting. The message starts with the setting's key."""


@dataclass(frozen=True)
class Profile:
    name: str
    providers: tuple[str, ...]
    """The execution providers, in the order to try them."""
    options: Mapping[str, ProviderOptions] = field(default_factory=dict)
    """The options of each provider."""
    precision: str = "int8"
    threads: int | None = None
    """The most threads that the model may use on the CPU."""
    context: int = 4096
    """The most tokens of prompt and answer together."""
    memory_mb: int | None = None
    """The model's memory budget, in millions of bytes."""
    cpu_kernels: bool | None = None
    """False leaves the int8 graph to ONNX Runtime's operators."""
    kv_cache: str | None = None
    """The type of the kernels' KV cache."""

    def to_settings(self) -> dict[str, Any]:
        """Returns the profile in the form that a manifest stores and `parse_profile` reads."""
        settings = {key: value for key, value in asdict(self).items() if value is not None}
        del settings["name"]
        return settings | {"providers": list(self.providers)}


def list_built_in_profiles() -> list[str]:
    return sorted(path.stem for path in _BUILT_IN_FOLDER.glob("*.toml"))


def load_profile(device: str | os.PathLike[str]) -> Profile:
    """Loads a built-in profile by its name, or any other from the path of a .toml file."""
    name = str(device).lower()
    if name in list_built_in_profiles():
        return _read_profile(_BUILT_IN_FOLDER / f"{name}.toml")
    if name.endswith(".toml"):
        return _read_profile(Path(device))
    raise ProviderError(
        f"unknown device {str(device)!r:.80}. Use one of {', '.join(list_built_in_profiles())}, "
        "or the path of a .toml file. To run a bundle, auto picks one."
    )


def parse_profile(name: str, settings: Any) -> Profile:
    """Builds a profile from parsed TOML or JSON. Raises SettingError."""
    entries = _check_table("", settings, ["providers", *_SCALAR_SETTINGS, "options"])
    providers = entries.get("providers")
    if not isinstance(providers, list) or not providers:
        raise SettingError('providers must list one or more. Write, say, providers = ["cpu"]')
    return Profile(
        name,
        tuple(dict.fromkeys(_check_value("a provider", each, PROVIDERS) for each in providers)),
        _parse_options(entries.get("options", {})),
        **{
            key: _check_value(key, entries[key], allowed)
            for key, allowed in _SCALAR_SETTINGS.items()
            if key in entries
        },
    )


def _read_profile(path: Path) -> Profile:
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_FILE_BYTES + 1)
        if len(content) > _MAX_FILE_BYTES:
            raise SettingError(f"it has more than {_MAX_FILE_BYTES:,} bytes. Name a device profile")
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


def _parse_options(tables: Any) -> dict[str, ProviderOptions]:
    options: dict[str, ProviderOptions] = {}
    for provider, table in _check_table("options", tables, PROVIDERS).items():
        key, allowed = f"options.{provider}", ALLOWED_OPTIONS[provider]
        options[provider] = {
            name: _check_value(f"{key}.{name}", value, allowed[name])
            for name, value in _check_table(key, table, allowed).items()
        }
    return options


def _check_table(key: str, table: Any, known: Collection[str]) -> dict[str, Any]:
    """Returns a table's entries with lower-case keys. `key` is its path, or "" for the top one."""
    if not isinstance(table, Mapping):
        raise SettingError(f"{key} is {table!r:.80}. Make it a table, under a line [{key}]")
    entries: dict[str, Any] = {}
    for written, entry in table.items():
        name, place = written.lower(), f"{key}.{written:.80}".lstrip(".")
        if name not in known:
            close = get_close_matches(name, known, 1)
            remedy = f"Did you mean {close[0]}?" if close else f"Use {', '.join(known)}"
            raise SettingError(f"{place} is not a setting that a profile may have there. {remedy}")
        if name in entries:
            raise SettingError(f"{place} is set twice, in different letter case. Remove one")
        entries[name] = entry
    return entries


def _check_value(key: str, value: Any, allowed: AllowedValues) -> Any:
    """Returns the value if it is allowed. A name is returned in its proper letter case."""
    if isinstance(allowed, tuple):
        for name in allowed:
            if isinstance(value, str) and value.lower() == name.lower():
                return name
        wanted = f"one of {', '.join(allowed)}"
    elif isinstance(allowed, range):
        if type(value) is int and value in allowed:
            return value
        wanted = f"a whole number from {allowed.start} to {allowed[-1]:,}, without quotes"
    elif isinstance(value, bool):
        return value
    else:
        wanted = "true or false, without quotes"
    raise SettingError(f"{key} is {value!r:.80}. Give {wanted}")
