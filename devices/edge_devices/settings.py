"""The values that a setting of a profile may take. Names are read in any letter case."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Any

Kind = type[bool] | type[str] | range | tuple[str, ...]
"""True or false, any text, a whole number in the range, or one of the names."""


class SettingError(ValueError):
    """The message starts with the setting's key."""


def checked(key: str, value: Any, kind: Kind) -> Any:
    """The value, with a name in its proper spelling."""
    if isinstance(kind, tuple):
        for name in kind:
            if isinstance(value, str) and value.lower() == name.lower():
                return name
        wanted = f"one of {', '.join(kind)}"
    elif isinstance(kind, range):
        if type(value) is int and value in kind:
            return value
        wanted = f"a whole number from {kind.start} to {kind[-1]:,}, without quotes"
    elif type(value) is kind:
        return value
    else:
        wanted = "true or false, without quotes" if kind is bool else "text in quotes"
    raise SettingError(f"{key} is {value!r:.80}. Give {wanted}")


def table(key: str, value: Any, known: Collection[str]) -> dict[str, Any]:
    """The entries of the table at `key`, which is empty for the whole file, by lower-case key."""
    if not isinstance(value, Mapping):
        raise SettingError(f"{key} is {value!r:.80}. Make it a table, under a line [{key}]")
    entries: dict[str, Any] = {}
    for written, entry in value.items():
        name, place = written.lower(), f"{key}.{written:.80}".lstrip(".")
        if name not in known:
            close = get_close_matches(name, known, 1)
            remedy = f"Did you mean {close[0]}?" if close else f"Use {', '.join(known)}"
            raise SettingError(f"{place} is not a setting that a profile may have there. {remedy}")
        if name in entries:
            raise SettingError(f"{place} is set twice, in other letter case. Remove one")
        entries[name] = entry
    return entries
