"""A JSON object of a request, read so that no field goes unnoticed."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from edge_decode.server.errors import ApiError

_KINDS = {
    bool: "true or false",
    int: "an integer",
    float: "a number",
    str: "a string",
    list: "an array",
    dict: "an object",
}


class Fields:
    """A field that is null counts as left out."""

    def __init__(self, given: object, place: str = "") -> None:
        if not isinstance(given, dict):
            raise ApiError(f"{place or 'the body'} must be a JSON object", place or None)
        self._unread = {name: value for name, value in given.items() if value is not None}
        self._place = place

    def take(self, name: str, *kinds: type, default: Any = None) -> Any:
        if name not in self._unread:
            return default
        value = self._unread.pop(name)
        # Exact types, since Python takes true for an integer.
        if type(value) not in kinds and not (type(value) is int and float in kinds):
            raise self.wrong(name, f"must be {_either(kinds)}")
        return value

    def need(self, name: str, *kinds: type) -> Any:
        if name not in self._unread:
            raise self.wrong(name, f"is missing. Give {_either(kinds)}", "missing_parameter")
        return self.take(name, *kinds)

    def count(self, name: str, least: int, most: int) -> int | None:
        value: int | None = self.take(name, int)
        if value is not None and not least <= value <= most:
            raise self.wrong(name, f"must be from {least} to {most}")
        return value

    def respell(self, other: str, name: str) -> None:
        """Takes `other`, another server's word for the same field, as `name`."""
        value = self._unread.pop(other, None)
        if value is not None and self._unread.setdefault(name, value) != value:
            raise self.wrong(other, f"and {name} are one option, but differ. Leave one out")

    def within(self, name: str) -> "Fields":
        return Fields(self.take(name, dict, default={}), self.place_of(name))

    def finish(self, harmless: Iterable[str] = (), neutral: Mapping[str, Any] = {}) -> None:
        """Refuses what is unread, unless it cannot change the answer, at all or at this value."""
        for name, value in self._unread.items():
            if name not in harmless and value != neutral.get(name):
                other = f", or give {json.dumps(neutral[name])}" if name in neutral else ""
                reason = f"is not supported. Leave it out{other}"
                raise self.wrong(f"{name:.80}", reason, "unsupported_parameter")

    def wrong(self, name: str, reason: str, code: str = "invalid_value") -> ApiError:
        return ApiError(f"{self.place_of(name)} {reason}", self.place_of(name), code)

    def place_of(self, name: str) -> str:
        return f"{self._place}.{name}" if self._place else name


def _either(kinds: Iterable[type]) -> str:
    return " or ".join(_KINDS[kind] for kind in kinds)
