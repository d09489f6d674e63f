"""Checks of the arguments that callers give."""

from inspect import iscoroutine
from math import inf
from numbers import Integral, Real
from typing import Any

from edge_automata.quoting import shown as shown
from edge_decode.errors import RequestError


def require(holds: bool, name: str, value: object, remedy: str) -> None:
    if not holds:
        raise RequestError(f"{name} is {shown(value)}. Give {remedy}")


def as_float(number: Any) -> float:
    """Python's own float, which is infinite for a number beyond its range."""
    try:
        return float(number)
    except OverflowError:
        return inf if number > 0 else -inf


def is_between(value: object, least: float, most: float) -> bool:
    """Not NaN. A float32 is widened first, since `most` would overflow it."""
    return isinstance(value, Real) and least <= as_float(value) <= most


def is_count(value: object, least: int = 0) -> bool:
    return isinstance(value, Integral) and int(value) >= least


def require_finished(returned: object, name: str) -> None:
    """A function may be async behind a wrapper, which shows only in what it returns."""
    if iscoroutine(returned):
        returned.close()
        raise RequestError(f"{name} is async, so it has not run. Give a plain def")
