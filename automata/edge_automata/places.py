"""Locations for error messages: a line and column in a text, or a JSON Pointer into a value."""

from collections.abc import Iterator
from typing import Any


def locate_offset(text: str, offset: int) -> str:
    """Returns "line N, column M" for a character offset. Both count from 1."""
    line = text.count("\n", 0, offset) + 1
    column = offset - text.rfind("\n", 0, offset)
    return f"line {line}, column {column}"


def join_pointer(place: str, *steps: str | int) -> str:
    """Appends keys or indexes to the JSON Pointer `place`, escaped as in RFC 6901."""
    return place + "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in steps)


def split_pointer(place: str) -> tuple[str, ...]:
    """Returns the steps of the JSON Pointer `place`, unescaped."""
    return tuple(step.replace("~1", "/").replace("~0", "~") for step in place.split("/")[1:])


def walk_pointer(value: Any, place: str) -> Iterator[tuple[str | int, Any]]:
    """Yields each key or index of the JSON Pointer `place`, with the value that it leads to."""
    for key in split_pointer(place):
        step: Any = int(key) if isinstance(value, list) else key
        value = value[step]
        yield step, value
