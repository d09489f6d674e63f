"""Limits the work of one compile, and lets a caller interrupt it.

The budget turns a state explosion into a quick error. It is counted in steps: one step visits one
node or edge of an automaton. A cached result is charged once per compile as if it were built again,
so whether a grammar compiles never depends on earlier compiles.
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
"""The steps charged for a new state."""

_STEPS_BETWEEN_CHECKS = 4_000

_TOO_LARGE = (
    f"the automaton is too large (the grammar takes over {LIMITS.compile_steps:,} steps to build); "
    "lower the counts of nested repeats, or make the alternatives overlap less"
)

_Key = TypeVar("_Key", bound=Hashable)
_Value = TypeVar("_Value")


@dataclass(frozen=True)
class _CallKey:
    """Identifies a memoized call. It stores the hash, since hashing an expression is slow."""

    digest: int
    function: Callable[[Any], Any]
    key: Hashable

    def __hash__(self) -> int:
        return self.digest


@dataclass(eq=False)
class _CachedCall:
    """A memoized result, the steps that it took itself, and the memoized calls that it made."""

    value: Any = None
    steps: int = 0
    callees: list[tuple[_CallKey, _CachedCall]] = field(default_factory=list)


@dataclass
class _StepAccount:
    """The steps left to one compile, the calls charged so far, and the call now running."""

    left: int
    charged: dict[_CallKey, _CachedCall] = field(default_factory=dict)
    current: _CachedCall = field(default_factory=_CachedCall)


class _CompileThread(threading.local):
    account: _StepAccount | None = None
    checks: tuple[Callable[[], object], ...] = ()
    unchecked = 0


_THREAD = _CompileThread()


@contextmanager
def interruptible(check: Callable[[], object]) -> Iterator[None]:
    """Makes compiles on this thread call `check` every few milliseconds. It raises to stop one."""
    outer = _THREAD.checks
    _THREAD.checks = (*outer, check)
    try:
        yield
    finally:
        _THREAD.checks = outer


@contextmanager
def share_compile_budget() -> Iterator[None]:
    """Charges all work in the block to one budget. Nested blocks use the outermost budget."""
    outer = _THREAD.account
    _THREAD.account = _get_account()
    try:
        yield
    finally:
        _THREAD.account = outer


@contextmanager
def locate_errors(place: str) -> Iterator[None]:
    """Sets the place of any GrammarError in the block, since cached functions cannot know it."""
    try:
        yield
    except GrammarError as error:
        raise GrammarError(error.reason, place) from None


def poll_interrupt(steps: int) -> None:
    """Counts steps towards the next `interruptible` check, without charging the budget.

    Use it for work that is proportional to the source, or to work that was already charged.
    """
    _THREAD.unchecked += steps
    if _THREAD.unchecked > _STEPS_BETWEEN_CHECKS:
        _THREAD.unchecked = 0
        for check in _THREAD.checks:
            check()


class CompileBudget:
    """Charges steps to the current compile, and raises `reason` at `place` when they run out.

    Outside `share_compile_budget`, each instance has a full budget of its own.
    """

    def __init__(self, place: str, reason: str = _TOO_LARGE) -> None:
        self._place, self._reason = place, reason
        self._account = _get_account()

    @property
    def left(self) -> int:
        return self._account.left

    def allow_literal(self, length: int) -> None:
        """Grants the steps for `length` characters of literal text, which cannot blow up."""
        self.allow(2 * STATE_STEPS * length)

    def allow(self, steps: int) -> None:
        """Grants extra steps, for work that is proportional to the source."""
        self._charge(-steps)

    def spend(self, steps: int) -> None:
        self._charge(steps)
        if self._account.left < 0:
            raise GrammarError(self._reason, self._place)
        poll_interrupt(steps)

    def _charge(self, steps: int) -> None:
        self._account.left -= steps
        self._account.current.steps += steps


def memoize(size: int) -> Callable[[Callable[[_Key], _Value]], Callable[[_Key], _Value]]:
    """Caches results like `lru_cache`, and charges each compile the steps that they took."""

    def decorate(function: Callable[[_Key], _Value]) -> Callable[[_Key], _Value]:
        run_cached = lru_cache(size)(_run_call)

        @wraps(function)
        def wrapper(key: _Key) -> _Value:
            if (account := _THREAD.account) is None:
                with share_compile_budget():
                    return wrapper(key)
            call = _CallKey(hash(key), function, key)
            cached = account.charged.get(call) or run_cached(call)
            account.current.callees.append((call, cached))
            _charge_cached(account, call, cached)
            value: _Value = cached.value
            return value

        return wrapper

    return decorate


def _get_account() -> _StepAccount:
    return _THREAD.account or _StepAccount(LIMITS.compile_steps)


def _run_call(call: _CallKey) -> _CachedCall:
    account, cached = _get_account(), _CachedCall()
    outer, account.current = account.current, cached
    try:
        cached.value = call.function(call.key)
    finally:
        account.current = outer
    account.charged[call] = cached
    return cached


def _charge_cached(account: _StepAccount, call: _CallKey, cached: _CachedCall) -> None:
    if call not in account.charged:
        account.charged[call] = cached
        account.left -= cached.steps
        for callee in cached.callees:
            _charge_cached(account, *callee)
        if account.left < 0:
            raise GrammarError(_TOO_LARGE)
