"""What decides a kernel's machine code, as one digest: its key in the cache.

The key follows the names that the kernel's bytecode uses, through every function that it calls
and down to the value of every constant. So it changes with whatever could be compiled in, and not
with comments, paths, file times or the Python that stands beside it.
"""

import hashlib
import inspect
import sys
from collections.abc import Callable, Iterator
from types import CodeType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np

_SETTINGS = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DEBUGINFO_DEFAULT")
_VERSIONED = {"llvmlite", "numba", "numpy", *sys.stdlib_module_names}


def identity(function: Callable[..., Any], arguments: tuple[Any, ...], cpu: object) -> str:
    """`arguments` are Numba's types."""
    facts = [
        sys.implementation.cache_tag,
        (numba.__version__, llvmlite.__version__, np.__version__),
        [getattr(numba.config, name) for name in _SETTINGS],
        cpu,
        list(map(_type, arguments)),
        list(_value(function, (), set())),
    ]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


def _type(kind: Any) -> object:
    # The name of a named tuple's type leaves out its fields.
    if isinstance(kind, numba.types.BaseTuple):
        return str(kind), getattr(kind, "fields", ()), list(map(_type, kind.types))
    return str(kind)


def _value(value: Any, names: tuple[str, ...], seen: set[int]) -> Iterator[object]:
    """`names` are the attributes that may be taken of `value`."""
    if isinstance(value, tuple):
        yield type(value).__name__, getattr(value, "_fields", len(value))
        for item in value:
            yield from _value(item, names, seen)
    elif isinstance(value, numba.types.BaseTuple):
        yield _type(value)
    elif isinstance(value, np.ndarray):
        yield str(value.dtype), value.shape, value.tobytes()
    elif isinstance(value, ModuleType | type):
        yield getattr(value, "__module__", ""), value.__name__, getattr(value, "_fields", ())
        if _is_ours(value):
            for name in names:
                if name in vars(value):
                    rest = tuple(other for other in names if other != name)
                    yield from _value(vars(value)[name], rest, seen)
    elif callable(value) and _is_ours(value):
        yield value.__module__, value.__name__
        if id(value) not in seen:
            seen.add(id(value))
            yield from _callable(value, seen)
    else:
        yield getattr(value, "__name__", None) or repr(value)


def _is_ours(value: Any) -> bool:
    module = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    return bool(module) and module.partition(".")[0] not in _VERSIONED


def _callable(value: Any, seen: set[int]) -> Iterator[object]:
    function = inspect.unwrap(value)
    if numba.extending.is_jitted(value):
        yield sorted(value.targetoptions.items())
    else:
        # The body that Numba is given for an overloaded function stands elsewhere in its module.
        yield inspect.getsource(sys.modules[value.__module__])
    names: dict[str, None] = {}
    for code in _nested(function.__code__):
        names.update(dict.fromkeys(code.co_names))
        yield code.co_code, code.co_names, code.co_varnames, code.co_argcount
        yield [constant for constant in code.co_consts if not isinstance(constant, CodeType)]
    outer = [function.__globals__[name] for name in names if name in function.__globals__]
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    yield from _value((*outer, *cells, function.__defaults__), tuple(names), seen)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)
