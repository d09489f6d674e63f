"""Reads the JSON of a request field by field, so that no parameter is silently ignored."""

import json
from codecs import BOM_UTF8
from collections.abc import Iterable, Mapping
from typing import Any

import jiter

from edge_decode.server.errors import ApiError

_TYPE_NAMES = {
    bool: "true or false",
    int: "an integer",
    float: "a number",
    str: "a string",
    list: "an array",
    dict: "an object",
}


def parse_json(data: bytes, param: str | None = None) -> Any:
    """Parses strict JSON: no NaN, duplicate keys, lone surrogates or nesting past 200 levels."""
    try:
        return jiter.from_json(
            data.removeprefix(BOM_UTF8),
            allow_inf_nan=False,
            cache_mode=False,
            catch_duplicate_keys=True,
        )
    except ValueError as error:
        message = f"{param or 'the body'} cannot be read as JSON in UTF-8: {error!s:.200}"
        raise ApiError(message, param, "invalid_json") from None


class FieldReader:
    """The fields of one JSON object that have not been read yet. A null field counts as absent.

    `path` locates the object in the body, as in "messages[0]". Errors give it as their `param`.
    """

    def __init__(self, value: object, path: str = "") -> None:
        if not isinstance(value, dict):
            raise ApiError(f"{path or 'the body'} must be a JSON object", path or None)
        self._unread = {name: each for name, each in value.items() if each is not None}
        self.path = path

    def pop(self, name: str, *types: type, default: Any = None) -> Any:
        """Returns an optional field, which must have one of `types`, and marks it as read."""
        if name not in self._unread:
            return default
        value = self._unread.pop(name)
        # Compares exact types, since bool is a subclass of int.
        if type(value) not in types and not (type(value) is int and float in types):
            raise self.make_error(name, f"must be {_describe(types)}")
        return value

    def pop_required(self, name: str, *types: type) -> Any:
        if name not in self._unread:
            raise self.make_error(name, f"is missing. Give {_describe(types)}", "missing_parameter")
        return self.pop(name, *types)

    def pop_int(self, name: str, minimum: int, maximum: int) -> int | None:
        value: int | None = self.pop(name, int)
        if value is not None and not minimum <= value <= maximum:
            raise self.make_error(name, f"must be from {minimum} to {maximum}")
        return value

    def pop_object(self, name: str) -> "FieldReader":
        """Returns a reader for a nested object. It is empty if the field is absent."""
        return FieldReader(self.pop(name, dict, default={}), self.get_path(name))

    def unwrap(self, name: str) -> "FieldReader":
        """Returns a reader for the object `name` if there is one, and otherwise this reader.

        Chat completions nest a tool's fields under its type, and the Responses API does not.
        """
        return self.pop_object(name) if name in self._unread else self

    def pop_rest(self) -> dict[str, Any]:
        """Returns the unread fields, for a part of the library that checks them itself."""
        rest, self._unread = self._unread, {}
        return rest

    def peek(self, name: str, default: Any) -> Any:
        """Returns a field as it was given, and leaves it unread."""
        return self._unread.get(name, default)

    def accept_alias(self, alias: str, name: str) -> None:
        """Lets the field `name` also be given as `alias`, which is another server's name for it."""
        value = self._unread.pop(alias, None)
        if value is not None and self._unread.setdefault(name, value) != value:
            raise self.make_error(alias, f"and {name} are one option, but differ. Leave one out")

    def reject_unread(self, ignored: Iterable[str] = (), neutral: Mapping[str, Any] = {}) -> None:
        """Raises ApiError for any unread field that is not `ignored` or at its `neutral` value."""
        for name, value in self._unread.items():
            if name not in ignored and value != neutral.get(name):
                other = f", or give {json.dumps(neutral[name])}" if name in neutral else ""
                reason = f"is not supported. Leave it out{other}"
                raise self.make_error(f"{name:.80}", reason, "unsupported_parameter")

    def make_error(self, name: str, reason: str, code: str = "invalid_value") -> ApiError:
        return ApiError(f"{self.get_path(name)} {reason}", self.get_path(name), code)

    def get_path(self, name: str) -> str:
        return f"{self.path}.{name}" if self.path else name


def _describe(types: Iterable[type]) -> str:
    return " or ".join(_TYPE_NAMES[each] for each in types)
