"""The decorators that compile kernels, and a fast way to call a kernel from Python."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from edge_automata.forks import delaying_forks
from edge_automata.jit.cache import KernelCache

_Function = TypeVar("_Function", bound=Callable[..., Any])

_Result = TypeVar("_Result")

_ENTRY_POINTS: dict[Callable[..., Any], Callable[..., Any]] = {}


def kernel(function: _Function) -> _Function:
    """Compiles a function that Python calls, and caches its machine code on disk."""
    compiled = _make_dispatcher(function)
    compiled._cache = KernelCache(compiled)
    return cast(_Function, compiled)


def inner(function: _Function) -> _Function:
    """Compiles a function that only kernels call. It is cached as part of each caller."""
    return cast(_Function, _make_dispatcher(function, no_cpython_wrapper=True))


def inlined(function: _Function) -> _Function:
    """Compiles a small helper into its callers, where passing arrays would cost more than it."""
    return cast(_Function, _make_dispatcher(function, no_cpython_wrapper=True, forceinline=True))


@delaying_forks()
def compile_entry_point(function: _Function, args: tuple[Any, ...]) -> _Function:
    """Returns the kernel's machine code for the types of `args`, bypassing Numba's dispatch.

    Dispatch finds the type of every array on each call, which is most of the call's cost. The
    result checks no types, so every call must pass the same types as `args`.
    """
    return cast(_Function, cast(Any, function).compile(tuple(map(numba.typeof, args))))


def call_kernel(kernel: Callable[..., _Result], *args: Any) -> _Result:
    """Calls a kernel without checking types. Every call must pass the same types as the first."""
    if kernel not in _ENTRY_POINTS:
        _ENTRY_POINTS[kernel] = compile_entry_point(kernel, args)
    result: _Result = _ENTRY_POINTS[kernel](*args)
    return result


def _make_dispatcher(function: Callable[..., Any], **options: bool) -> Any:
    # Without Numba's runtime there is no reference counting, which would dominate these loops.
    compiled = numba.njit(_nrt=False, error_model="numpy", no_cfunc_wrapper=True, **options)(
        function
    )
    # Numba would compile a callee again for each mix of integer widths and each constant given.
    # This rule is not part of the cache key: after changing it, empty the cache.
    call_template = compiled.get_call_template
    compiled.get_call_template = lambda args, keywords: call_template(
        tuple(numba.int64 if isinstance(arg, numba.types.Integer) else arg for arg in args),
        keywords,
    )
    return compiled
