"""Parses an answer that is one JSON value, and runs its Pydantic model on it."""

import json
import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import jiter

from edge_automata.runtime import is_pydantic_model
from edge_decode.parsers.base import ParseError, Span, splits_number
from edge_decode.parsers.pointers import find_leaves, find_pointer

_LONG_NUMBER = re.compile(r"[\d.]{16}")


@dataclass(frozen=True)
class JsonParser:
    model: Any = None
    """The Pydantic model that the text must pass."""
    gives_instance: bool = True
    """Whether the value is then an instance of that model, or still plain data."""

    def parse(self, text: str) -> Any:
        if not self.model:
            return self._load(text)
        instance = self._validate(text)
        if self.gives_instance:
            return instance
        return overlay_validated(self._load(text), instance)

    def _load(self, text: str) -> Any:
        try:
            return json.loads(text)
        except RecursionError:
            raise ParseError(
                "the answer is valid, but nests too deeply for Python to parse. Bound the schema's "
                "recursion, or lower max_tokens"
            ) from None
        except ValueError:
            raise ParseError(
                "the answer is valid, but has an integer too long for Python to parse. Give it a "
                "maximum, or lower max_tokens"
            ) from None

    def parse_partial(self, text: str) -> Any:
        try:
            return jiter.from_json(text.encode(), partial_mode="trailing-strings")
        except ValueError:
            return None

    def find_field(self, data: bytes, offset: int) -> str:
        return find_pointer(data, offset)

    def locate_fields(self, data: bytes) -> dict[str, Span]:
        return find_leaves(data)

    def find_leaf(self, data: bytes, start: int) -> None:
        return None

    def splits_value(self, data: bytes, start: int, end: int) -> bool:
        """A number is the only JSON value whose prefix can be a whole value too."""
        return splits_number(data, start)

    def _validate(self, text: str) -> Any:
        try:
            instance = self.model.model_validate_json(text)
            exact = _quote_long_decimals(text, instance)
            return instance if exact == text else self.model.model_validate_json(exact)
        except ValueError as error:
            raise ParseError(
                f"the answer follows the schema of {self.model.__name__}, but fails a check that "
                f"the schema does not state: {error}"
            ) from error


def _quote_long_decimals(text: str, instance: Any) -> str:
    """Pydantic reads a bare number through a float, which would round a Decimal of many digits."""
    if not _LONG_NUMBER.search(text):
        return text
    parts, decimals = [instance.model_dump()], set()
    for part in parts:
        if isinstance(part, dict | list | tuple | set | frozenset):
            parts += part.values() if isinstance(part, dict) else part
        elif isinstance(part, Decimal):
            decimals.add(part)
    data = text.encode()
    for start, end in sorted(find_leaves(data).values(), reverse=True):
        if (number := data[start:end].decode())[-1].isdigit():
            rounded = Decimal(repr(float(number)))
            if rounded != Decimal(number) and rounded in decimals:
                data = b'%b"%b"%b' % (data[:start], data[start:end], data[end:])
    return data.decode()


def overlay_validated(written: Any, validated: Any) -> Any:
    """Returns the data as written, but with each JSON value that a validator changed.

    The model's whole dump would not do: it adds defaults, masks secrets and leaves fields out.
    """
    if is_pydantic_model(type(validated)):
        validated = validated.model_dump(by_alias=True)
    if isinstance(written, dict) and isinstance(validated, dict):
        return {key: overlay_validated(it, validated.get(key, it)) for key, it in written.items()}
    if isinstance(written, list) and isinstance(validated, list) and len(written) == len(validated):
        return list(map(overlay_validated, written, validated))
    try:
        return written if written == validated else json.loads(json.dumps(validated))
    except TypeError:  # not JSON data, such as a datetime
        return written
