"""A kernel's cache key: a hash of everything that determines its machine code.

The key follows the names in the kernel's bytecode through every function that it calls, down to the
value of every constant. Comments, paths, file times and unrelated code do not change it.
"""

import hashlib
import inspect
import sys
from collections.abc import Callable, Iterator
from functools import cache
from types import CodeType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np

from edge_automata.jit import compiler, library, lowering, structs

_SETTINGS = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE")
"""Numba's settings that change machine code. Bounds-checked kernels get their own entries."""
_VERSIONED_PACKAGES = {"llvmlite", "numba", "numpy", *sys.stdlib_module_names}
"""Their version numbers are in the key, so their code does not need to be."""


def compute_cache_key(function: Callable[..., Any], arguments: tuple[Any, ...], cpu: object) -> str:
    """Returns the key of `function`, compiled for `cpu` and the Numba types in `arguments`."""
    facts = [
        sys.implementation.cache_tag,
        (numba.__version__, llvmlite.__version__, np.__version__),
        [getattr(numba.config, name) for name in _SETTINGS],
        _hash_compiler(),
        cpu,
        list(map(_describe_type, arguments)),
        list(_describe_value(function, (), set())),
    ]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


@cache
def _hash_compiler() -> str:
    sources = map(inspect.getsource, (compiler, library, lowering, structs))
    return hashlib.sha256("".join(sources).encode()).hexdigest()


def _describe_type(kind: Any) -> object:
    # The name of a named tuple's type leaves out its fields and its module. The module matters
    # because a cache entry pickles the class, and so cannot be loaded once the class has moved.
    if isinstance(kind, numba.types.BaseTuple | structs.Struct):
        cls = getattr(kind, "instance_class", tuple)
        return _describe_tuple_class(cls), str(kind), list(map(_describe_type, kind.types))
    return str(kind)


def _describe_tuple_class(cls: type) -> object:
    return cls.__module__, cls.__qualname__, getattr(cls, "_fields", ())


def _describe_value(value: Any, names: tuple[str, ...], seen: set[int]) -> Iterator[object]:
    """Yields what identifies `value`. For a module or class, follows its attributes in `names`."""
    if isinstance(value, tuple):
        yield _describe_tuple_class(type(value)), len(value)
        for item in value:
            yield from _describe_value(item, names, seen)
    elif isinstance(value, numba.types.Type):
        yield _describe_type(value)
    elif isinstance(value, np.ndarray):
        yield str(value.dtype), value.shape, value.tobytes()
    elif isinstance(value, ModuleType | type):
        yield getattr(value, "__module__", ""), value.__name__, getattr(value, "_fields", ())
        if _is_unversioned(value):
            for name in names:
                if name in vars(value):
                    rest = tuple(other for other in names if other != name)
                    yield from _describe_value(vars(value)[name], rest, seen)
    elif callable(value) and _is_unversioned(value):
        yield value.__module__, value.__name__
        if id(value) not in seen:
            seen.add(id(value))
            yield from _describe_function(value, seen)
    else:
        yield getattr(value, "__name__", None) or repr(value)


def _is_unversioned(value: Any) -> bool:
    module = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    return bool(module) and module.partition(".")[0] not in _VERSIONED_PACKAGES


def _describe_function(value: Any, seen: set[int]) -> Iterator[object]:
    function = inspect.unwrap(value)
    if numba.extending.is_jitted(value):
        yield sorted(value.targetoptions.items())
    else:
        # An overloaded function has its compiled body elsewhere in its module.
        yield inspect.getsource(sys.modules[value.__module__])
    names: dict[str, None] = {}
    for code in _walk_code(function.__code__):
        names.update(dict.fromkeys(code.co_names))
        yield code.co_code, code.co_names, code.co_varnames, code.co_argcount
        yield [constant for constant in code.co_consts if not isinstance(constant, CodeType)]
    outer = [function.__globals__[name] for name in names if name in function.__globals__]
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    yield from _describe_value((*outer, *cells, function.__defaults__), tuple(names), seen)


def _walk_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _walk_code(constant)
