"""What one rendering may spend. Values are charged once made; those that can dwarf their inputs
are estimated before.
"""

import re
import time
from collections.abc import Iterable, Iterator, Mapping, MappingView, Sized
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from jinja2.exceptions import SecurityError

MAX_CHARACTERS = 64 << 20
"""All that one rendering makes. Each value and each turn of a loop counts as `_ITEM` more."""
MAX_SECONDS = 5.0
"""Of the thread's processor time, so that a busy machine changes nothing."""

_ITEM = 64
_MAX_INTEGER_BITS = 1 << 16
_PADDING = {"center", "ljust", "rjust", "to_bytes", "zfill"}
_INSERTING = {"batch", "expandtabs", "indent", "join", "slice", "translate", "urlize", "wordwrap"}
_FORMATTING = {"%", "format", "format_map"}


@dataclass
class _Budget:
    characters: int
    deadline: float


_BUDGET: ContextVar[_Budget] = ContextVar("budget")


def start() -> None:
    _BUDGET.set(_Budget(MAX_CHARACTERS, time.thread_time() + MAX_SECONDS))


def charged(value: Any) -> Any:
    size = _size(value)
    _require(size)
    _BUDGET.get().characters -= size
    return value


def turns(items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        charged(None)
        yield item


def foresee(name: str, operands: list[Any]) -> None:
    """Refuses an operator, method or filter whose result may not fit."""
    _require(_growth(name, operands))


def _require(characters: int) -> None:
    budget = _BUDGET.get()
    if characters > budget.characters:
        raise SecurityError(f"it makes over {MAX_CHARACTERS:,} characters")
    if time.thread_time() > budget.deadline:
        raise SecurityError(f"it runs for over {MAX_SECONDS:g} seconds")


def _size(value: Any) -> int:
    """About the length of its text. Counting stops at the limit."""
    size, pending = _ITEM, [value]
    while pending and size <= MAX_CHARACTERS:
        value = pending.pop()
        if isinstance(value, str | bytes):
            size += len(value)
        elif isinstance(value, int):
            size += value.bit_length()
        elif isinstance(value, Mapping | list | tuple | MappingView):
            size += _ITEM * len(value)
            pending += value.items() if isinstance(value, Mapping) else value  # type: ignore[arg-type]
    return size


def _extent(value: Any) -> int:
    """A number's value, or a length."""
    return abs(value) if isinstance(value, int) else len(value) if isinstance(value, Sized) else 1


def _growth(name: str, operands: list[Any]) -> int:
    """A bound on the size of the result, or 0 where that is like the size of the operands."""
    subject, *rest = operands
    widest = max(map(_extent, rest), default=0)
    if name == "round":
        name, subject = "**", 10
    if name in ("*", "**") and all(isinstance(value, int) for value in (subject, *rest[:1])):
        bits = subject.bit_length() * widest if name == "**" else (subject * widest).bit_length()
        return 0 if bits <= _MAX_INTEGER_BITS else MAX_CHARACTERS + 1
    if name in _PADDING:
        return widest
    if name == "*" or name in _INSERTING:
        return _extent(subject) * widest
    if name == "tojson":
        return _size(subject) // _ITEM * widest
    if name == "replace" and len(rest) > 1:
        return str(subject).count(str(rest[0])) * _size(rest[1])
    if name in _FORMATTING and not isinstance(subject, int | float):
        text = str(subject)
        has_given_widths = "*" in text or re.search(r"\{[^{}:]*:[^{}]*\{", text)
        widths = re.findall(r"[1-9]\d{0,11}", f"{text} {rest}" if has_given_widths else text)
        return (text.count("%") + text.count("{")) * max([_size(rest), *map(int, widths)])
    return 0
