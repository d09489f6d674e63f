"""The decorators that compile kernels, and a fast way to call a kernel from Python."""

import gc
import logging
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from edge_automata.forks import delaying_forks
from edge_automata.jit.cache import KernelCache
from edge_automata.jit.cache_key import compute_cache_key
from edge_automata.jit.compiler import KernelCompiler, widen

_Function = TypeVar("_Function", bound=Callable[..., Any])

_Result = TypeVar("_Result")

_ENTRY_POINTS: dict[Callable[..., Any], Callable[..., Any]] = {}

_log = logging.getLogger("edge_automata.kernels")
_FUNCTIONS_PER_REPORT = 15


def kernel(function: _Function) -> _Function:
    """Compiles a function that Python calls, and caches its machine code on disk."""
    return cast(_Function, _Dispatcher(function))


def kernel_without_gil(function: _Function) -> _Function:
    """As `kernel`, for a long call during which other threads must run."""
    return cast(_Function, _Dispatcher(function, nogil=True))


def inner(function: _Function) -> _Function:
    """Compiles a function that only kernels call. They all share its one copy."""
    return cast(_Function, _Dispatcher(function, no_cpython_wrapper=True))


def inlined(function: _Function) -> _Function:
    """Compiles a small helper into its callers, where a call would cost more than it."""
    return cast(_Function, _Dispatcher(function, no_cpython_wrapper=True, forceinline=True))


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


class _Dispatcher(CPUDispatcher):  # type: ignore[misc]
    """A function that is compiled, or loaded from the cache, when it is first called."""

    declared_count = compiled_count = 0

    def __init__(self, function: Callable[..., Any], **options: bool) -> None:
        # Without Numba's runtime there is no reference counting, which would dominate these loops.
        common = {"nopython": True, "_nrt": False, "error_model": "numpy", "debug": False}
        common["forceinline"] = False  # unless it is set, a function takes it from its first caller
        super().__init__(function, {}, common | options, partial(_start_compiler, self))
        self._keys: dict[tuple[Any, ...], str] = {}
        if "forceinline" not in options:
            self._cache = KernelCache(self)
        _Dispatcher.declared_count += 1

    def compute_key(self, arguments: tuple[Any, ...]) -> str:
        """Returns the cache key of this function's code for arguments of these Numba types."""
        if arguments not in self._keys:
            cpu = self.targetctx.codegen().magic_tuple()
            self._keys[arguments] = compute_cache_key(self, arguments, cpu)
        return self._keys[arguments]

    def get_call_template(self, args: tuple[Any, ...], keywords: Any) -> Any:
        return super().get_call_template(tuple(map(widen, args)), keywords)

    def compile(self, signature: Any) -> Any:
        # Compiling makes millions of objects, which the garbage collector would scan many times.
        with global_compiler_lock:
            was_collecting = gc.isenabled()
            gc.disable()
            try:
                return super().compile(signature)
            finally:
                if was_collecting:
                    gc.enable()


def _start_compiler(dispatcher: _Dispatcher, *args: Any) -> KernelCompiler:
    """Returns the compiler for a function that the cache lacks, and logs the progress."""
    if not dispatcher.overloads:  # further signatures are not counted
        done, total = _Dispatcher.compiled_count, _Dispatcher.declared_count
        if not done:
            _log.info("Compiling kernels for this processor. Later starts reuse them.")
        elif done % _FUNCTIONS_PER_REPORT == 0:
            _log.info("Compiled %d of at most %d functions.", done, total)
        _Dispatcher.compiled_count += 1
    return KernelCompiler(dispatcher, *args)
