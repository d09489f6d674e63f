"""The places that errors name: a line and column in a text, or a JSON pointer into a value."""

from collections.abc import Iterator
from typing import Any


def line_and_column(text: str, offset: int) -> str:
    line = text.count("\n", 0, offset) + 1
    column = offset - text.rfind("\n", 0, offset)
    return f"line {line}, column {column}"


def pointer(place: str, *steps: str | int) -> str:
    return place + "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in steps)


def along(value: Any, place: str) -> Iterator[tuple[str | int, Any]]:
    """Each step of a pointer that exists in `value`, with what it leads to."""
    for escaped in place.split("/")[1:]:
        key = escaped.replace("~1", "/").replace("~0", "~")
        step: Any = int(key) if isinstance(value, list) else key
        value = value[step]
        yield step, value
