"""Numbers as they were written. A schema holds ints and floats, and a float stands for its repr."""

import math
from decimal import Decimal
from typing import Any

from edge_automata.errors import GrammarError
from edge_automata.places import pointer
from edge_automata.schema.keywords import NUMERIC

_LISTS = ("enum", "const")


class _Rounded(float):
    """The nearest float to a fraction that no float stands for."""


def read_decimal(text: str) -> int | float:
    nearest = float(text)
    if not math.isfinite(nearest):  # which the parsers refuse, and which bounds the ints below
        return nearest
    if not nearest:  # the exponent may be too large for a Decimal
        return _Rounded(nearest) if text.lower().partition("e")[0].strip("+-.0") else nearest
    written = Decimal(text)
    if written == Decimal(repr(nearest)):
        return nearest
    return int(written) if written == written.to_integral_value() else _Rounded(nearest)


def refuse_rounded(value: Any, steps: tuple[str | int, ...] = ()) -> None:
    """Wherever it may constrain an answer. In a `default`, say, rounding does no harm."""
    if isinstance(value, dict | list):
        for step, part in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(part, dict | list | _Rounded):
                refuse_rounded(part, (*steps, step))
    elif isinstance(value, _Rounded) and _constrains(steps):
        raise GrammarError(
            f"this fraction is finer than a 64-bit float. Write {value!r} if that is meant",
            pointer("#", *steps),
        )


def _constrains(steps: tuple[str | int, ...]) -> bool:
    return bool(steps) and (steps[-1] in NUMERIC or any(step in _LISTS for step in steps))
