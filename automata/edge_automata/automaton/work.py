"""The one meter of a compile, which turns a blow-up into a quick refusal and lets a caller stop it.

A step is the work of visiting one node or edge of an automaton. The count depends on the source
alone: a remembered result is paid for as if it were made again, once in each compile.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache, wraps
from typing import Any, TypeVar

from edge_automata.errors import GrammarError
from edge_automata.limits import LIMITS

STATE_STEPS = 30
"""What a new state costs."""

_STEPS_BETWEEN_CHECKS = 4_000

_TOO_LARGE = (
    f"the automaton is too large (the grammar takes over {LIMITS.compile_steps:,} steps to build); "
    "lower the counts of nested repeats, or make the alternatives overlap less"
)

_Key = TypeVar("_Key", bound=Hashable)
_Value = TypeVar("_Value")


@dataclass(frozen=True)
class _Name:
    """A call. An expression takes long to hash, so that is done once."""

    digest: int
    function: Callable[[Any], Any]
    key: Hashable

    def __hash__(self) -> int:
        return self.digest


@dataclass(eq=False)
class _Memo:
    """A remembered result, its own steps, and the remembered results that it was made from."""

    value: Any = None
    steps: int = 0
    parts: list[tuple[_Name, _Memo]] = field(default_factory=list)


@dataclass
class _Meter:
    left: int
    paid: dict[_Name, _Memo] = field(default_factory=dict)
    making: _Memo = field(default_factory=_Memo)


class _Thread(threading.local):
    meter: _Meter | None = None
    checks: tuple[Callable[[], object], ...] = ()
    unchecked = 0


_THREAD = _Thread()


@contextmanager
def interruptible(check: Callable[[], object]) -> Iterator[None]:
    """Has compiles on this thread call `check` every few milliseconds. It may raise to stop one."""
    outer = _THREAD.checks
    _THREAD.checks = (*outer, check)
    try:
        yield
    finally:
        _THREAD.checks = outer


@contextmanager
def metered() -> Iterator[None]:
    """Makes the work within one compile's, unless it is part of a larger one."""
    outer = _THREAD.meter
    _THREAD.meter = _meter()
    try:
        yield
    finally:
        _THREAD.meter = outer


@contextmanager
def placed(place: str) -> Iterator[None]:
    """Gives errors a place, which a remembered result cannot know."""
    try:
        yield
    except GrammarError as error:
        raise GrammarError(error.reason, place) from None


def pass_time(steps: int) -> None:
    """For work that needs no bound, since it is in proportion to the source or to earlier work."""
    _THREAD.unchecked += steps
    if _THREAD.unchecked > _STEPS_BETWEEN_CHECKS:
        _THREAD.unchecked = 0
        for check in _THREAD.checks:
            check()


class Work:
    """A part of the compile, with the error to raise if the meter runs out during it."""

    def __init__(self, place: str, reason: str = _TOO_LARGE) -> None:
        self._place, self._reason = place, reason
        self._meter = _meter()

    @property
    def left(self) -> int:
        return self._meter.left

    def allow_literal(self, length: int) -> None:
        """Text that the source spells out is no blow-up, so it pays for its own states."""
        self.allow(2 * STATE_STEPS * length)

    def allow(self, steps: int) -> None:
        """Adds to what is left, for work that is bounded in proportion to the source."""
        self._charge(-steps)

    def spend(self, steps: int) -> None:
        self._charge(steps)
        if self._meter.left < 0:
            raise GrammarError(self._reason, self._place)
        pass_time(steps)

    def _charge(self, steps: int) -> None:
        self._meter.left -= steps
        self._meter.making.steps += steps


def remembered(size: int) -> Callable[[Callable[[_Key], _Value]], Callable[[_Key], _Value]]:
    """`lru_cache` for a function that spends work."""

    def decorate(function: Callable[[_Key], _Value]) -> Callable[[_Key], _Value]:
        make = lru_cache(size)(_make)

        @wraps(function)
        def recall(key: _Key) -> _Value:
            if (meter := _THREAD.meter) is None:
                with metered():
                    return recall(key)
            name = _Name(hash(key), function, key)
            memo = meter.paid.get(name) or make(name)
            meter.making.parts.append((name, memo))
            _pay(meter, name, memo)
            value: _Value = memo.value
            return value

        return recall

    return decorate


def _meter() -> _Meter:
    return _THREAD.meter or _Meter(LIMITS.compile_steps)


def _make(name: _Name) -> _Memo:
    meter, memo = _meter(), _Memo()
    outer, meter.making = meter.making, memo
    try:
        memo.value = name.function(name.key)
    finally:
        meter.making = outer
    meter.paid[name] = memo
    return memo


def _pay(meter: _Meter, name: _Name, memo: _Memo) -> None:
    if name not in meter.paid:
        meter.paid[name] = memo
        meter.left -= memo.steps
        for part in memo.parts:
            _pay(meter, *part)
        if meter.left < 0:
            raise GrammarError(_TOO_LARGE)
