"""Checks of the arguments that callers pass, which raise RequestError."""

from inspect import iscoroutine
from math import inf
from numbers import Integral, Real
from typing import Any

from edge_automata.runtime import short_repr as short_repr
from edge_decode.errors import RequestError


def require(holds: bool, name: str, value: object, remedy: str) -> None:
    """Unless `holds`, raises "NAME is VALUE. Give REMEDY"."""
    if not holds:
        raise RequestError(f"{name} is {short_repr(value)}. Give {remedy}")


def as_float(number: Any) -> float:
    """Converts to float. A number beyond float's range becomes infinite."""
    try:
        return float(number)
    except OverflowError:
        return inf if number > 0 else -inf


def is_between(value: object, least: float, most: float) -> bool:
    """Whether it is a number in that range. NaN is not. A float32 is widened before the test."""
    return isinstance(value, Real) and least <= as_float(value) <= most


def is_count(value: object, least: int = 0) -> bool:
    return isinstance(value, Integral) and int(value) >= least


def require_finished(returned: object, name: str) -> None:
    """Refuses a coroutine that a user's function returned. Only that shows a wrapped async def."""
    if iscoroutine(returned):
        returned.close()
        raise RequestError(f"{name} is async, so it has not run. Give a plain def")
