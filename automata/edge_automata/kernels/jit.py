"""How kernels are compiled and cached, and how they ask their caller for help."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from edge_automata.forks import delaying_forks
from edge_automata.kernels.cache import KernelCache

_Function = TypeVar("_Function", bound=Callable[..., Any])


class ChartFull(Exception):
    """The arena that is named is full. Nothing has changed: grow it and call again."""


class RowMissing(Exception):
    """The row that `chart.tasks[0]` names is not there yet. Add it and call again."""


def kernel(function: _Function) -> _Function:
    """A kernel that Python calls, cached on disk."""
    compiled = _dispatcher(function)
    compiled._cache = KernelCache(compiled)
    return cast(_Function, compiled)


def inner(function: _Function) -> _Function:
    """A function that only kernels call. It is cached as part of them."""
    return cast(_Function, _dispatcher(function, no_cpython_wrapper=True))


def inlined(function: _Function) -> _Function:
    """An `inner` function so small that passing it the arrays would cost more than its work."""
    return cast(_Function, _dispatcher(function, no_cpython_wrapper=True, forceinline=True))


@delaying_forks()
def entry_point(function: _Function, args: tuple[Any, ...]) -> _Function:
    """A kernel for arguments of just these types, which it does not check again.

    Finding the types of some twenty arrays is most of what a call from Python costs.
    """
    return cast(_Function, cast(Any, function).compile(tuple(map(numba.typeof, args))))


def _dispatcher(function: Callable[..., Any], **options: bool) -> Any:
    # Without Numba's runtime there is no reference counting, which would dominate these loops.
    compiled = numba.njit(_nrt=False, error_model="numpy", no_cfunc_wrapper=True, **options)(
        function
    )
    # Numba would compile a callee again for each mix of integer widths and each constant given.
    # The cache's key does not see this rule: after a change to it, empty the cache.
    call_template = compiled.get_call_template
    compiled.get_call_template = lambda args, keywords: call_template(
        tuple(numba.int64 if isinstance(arg, numba.types.Integer) else arg for arg in args),
        keywords,
    )
    return compiled
