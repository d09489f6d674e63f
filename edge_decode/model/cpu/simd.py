"""What Numba lacks for these kernels: SIMD vectors, raw pointers, and atomic counters.

Each function here is a few LLVM instructions, and can be called only from a kernel. A vector has 16
lanes, which LLVM spreads over as many registers as the CPU needs. Nothing checks bounds.
"""

import ctypes
import math
import operator
import platform
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils, registry
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Vector = Any
Pointer = Any

_IS_X86 = platform.machine() == "x86_64"  # Windows, which has no `sched_yield`, says AMD64
_AT_HWCAP, _HWCAP_ASIMDDP = 16, 1 << 20  # from Linux's headers

CAN_COMPILE = _IS_X86 or platform.machine() in ("aarch64", "arm64")
LANES = 16
ZERO_POINT = 128 if _IS_X86 else 0
"""The code of an activation of 0. x86 takes activations as unsigned bytes, and Arm as signed."""

_I8, _I16, _I32, _I64 = map(ir.IntType, (8, 16, 32, 64))
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_I32, LANES)
_MIN_EXPONENT, _MAX_EXPONENT = -60.0, 80.0  # so that products of `exp` stay normal numbers
_ROUNDER = 1.5 * 2**23  # adding this leaves a float's nearest integer in its lowest bits


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, llvm_type: Any) -> None:
        self.llvm_type = llvm_type
        super().__init__(str(llvm_type))


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, kind.llvm_type)


_FLOAT_VECTOR, _INT_VECTOR = _VectorType(_FLOATS), _VectorType(_INTS)


def find_dot_instructions() -> str | None:
    """Returns the instructions with which the kernels multiply bytes, if this CPU has them."""
    if not CAN_COMPILE:
        return None
    if _IS_X86:
        host = binding.get_host_cpu_features()
        return _choose_instructions() if host.get("avx2") and host.get("fma") else None
    # LLVM does not report this feature of an Arm CPU. All of Apple's have it.
    is_able = sys.platform == "darwin" or ctypes.CDLL(None).getauxval(_AT_HWCAP) & _HWCAP_ASIMDDP
    return _choose_instructions() if is_able else None


def _choose_instructions() -> str:
    """Depends on Numba's target alone, as the kernel cache's keys do."""
    if not _IS_X86:
        return "SDOT"
    features = set(_get_target_features().split(","))
    return "VNNI" if "+avxvnni" in features or {"+avx512vnni", "+avx512vl"} <= features else "AVX2"


def _get_target_features() -> str:
    return str(registry.cpu_target.target_context.codegen().magic_tuple()[2])


def _enable_features(function: Any) -> None:
    """Lets a function use what `find_dot_instructions` has found, whatever Numba's target is.

    Registers stay at 256 bits. With AVX-512's, a tile would have too few sums to hide latency.
    """
    features = f"{_get_target_features()},{'+avx2,+fma' if _IS_X86 else '+dotprod'}".lstrip(",")
    widths = dict.fromkeys(("prefer-vector-width", "min-legal-vector-width"), "256")
    for name, value in {"target-features": features, **widths}.items():
        set.add(function.attributes, f'"{name}"="{value}"')  # llvmlite's `add` knows no such names


def _primitive(result: Any, *arguments: Any) -> Callable[[Any], Any]:
    """Makes a Numba intrinsic of a function that takes an IR builder and the arguments' values.

    An argument is converted to its given type, or keeps its own if that is None. `result` is a
    type, or a function of the first argument's type.
    """

    def decorate(emit: Callable[..., Any]) -> Any:
        @wraps(emit)
        def infer(_: Any, *given: Any) -> Any:
            kinds = [kind or own for kind, own in zip(arguments, given, strict=True)]
            returned = result if isinstance(result, types.Type) else result(given[0])
            return returned(*kinds), generate

        def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
            _enable_features(builder.function)
            return emit(builder, *values)

        return intrinsic(infer)

    return decorate


def _call(builder: Any, name: str, result: Any, *values: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, kind, name), values, **options
    )


def _fill(value: float) -> Any:
    return _FLOATS([value] * LANES)


def _repeat(builder: Any, value: Any) -> Any:
    empty = ir.VectorType(value.type, LANES)(None)
    return builder.shuffle_vector(builder.insert_element(empty, value, _I32(0)), empty, _INTS(None))


def _locate_vector(builder: Any, pointer: Any, index: Any) -> Any:
    vector = ir.VectorType(pointer.type.pointee, LANES)
    return builder.bitcast(builder.gep(pointer, [index]), vector.as_pointer())


# Pointers. `pointer[index]` reads or writes one element.


@_primitive(types.CPointer(types.float32), types.int64, types.int64)
def floats(builder: Any, address: Any, index: Any) -> Any:
    """Points to the float32 that lies `index` elements after an address."""
    return builder.gep(builder.inttoptr(address, ir.FloatType().as_pointer()), [index])


@_primitive(types.CPointer(types.int32), types.int64, types.int64)
def ints(builder: Any, address: Any, index: Any) -> Any:
    return builder.gep(builder.inttoptr(address, _I32.as_pointer()), [index])


@_primitive(types.CPointer(types.int8), types.int64, types.int64)
def octets(builder: Any, address: Any, index: Any) -> Any:
    return builder.gep(builder.inttoptr(address, _I8.as_pointer()), [index])


@_primitive(lambda array: types.CPointer(array.dtype), None)
def start_of(builder: Any, array: Any) -> Any:
    return builder.extract_value(array, 4)  # the field `data` of Numba's array


@_primitive(lambda pointer: pointer, None, types.int64)
def shift(builder: Any, pointer: Any, count: Any) -> Any:
    return builder.gep(pointer, [count])


@_primitive(types.void, None, types.int64)
def prefetch(builder: Any, pointer: Any, index: Any) -> None:
    """Starts to bring an element into the second-level cache. Any address will do."""
    place = builder.bitcast(builder.gep(pointer, [index]), _I8.as_pointer())
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), place, _I32(0), _I32(2), _I32(1))


# Vectors of float32. They also have the operators + - * /.


@_primitive(_FLOAT_VECTOR, None, types.int64)
def load(builder: Any, pointer: Any, index: Any) -> Any:
    """Reads 16 elements from `index` on. Integers are converted."""
    vector = builder.load(_locate_vector(builder, pointer, index), align=1)
    return vector if vector.type == _FLOATS else builder.sitofp(vector, _FLOATS)


@_primitive(types.void, None, types.int64, _FLOAT_VECTOR)
def store(builder: Any, pointer: Any, index: Any, vector: Any) -> None:
    """Writes 16 elements from `index` on. Integers are rounded, and wrap around."""
    place = _locate_vector(builder, pointer, index)
    if place.type.pointee != _FLOATS:
        bits = builder.bitcast(builder.fadd(vector, _fill(_ROUNDER)), _INTS)
        vector = builder.trunc(bits, place.type.pointee)
    builder.store(vector, place, align=1)


@_primitive(_FLOAT_VECTOR, types.float32)
def splat(builder: Any, value: Any) -> Any:
    return _repeat(builder, value)


@_primitive(_FLOAT_VECTOR, _FLOAT_VECTOR, _FLOAT_VECTOR, _FLOAT_VECTOR)
def fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """Returns `a * b + c`, rounded once."""
    return _call(builder, "llvm.fma.v16f32", _FLOATS, a, b, c)


@_primitive(_FLOAT_VECTOR, _FLOAT_VECTOR, _FLOAT_VECTOR)
def maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_primitive(types.float32, _FLOAT_VECTOR)
def largest(builder: Any, vector: Any) -> Any:
    return _call(builder, "llvm.vector.reduce.fmax.v16f32", ir.FloatType(), vector)


@_primitive(types.float32, _FLOAT_VECTOR)
def total(builder: Any, vector: Any) -> Any:
    zero, name = ir.FloatType()(0.0), "llvm.vector.reduce.fadd.v16f32"
    return _call(builder, name, zero.type, zero, vector, fastmath=("reassoc",))


@_primitive(_FLOAT_VECTOR, _FLOAT_VECTOR)
def exp(builder: Any, x: Any) -> Any:
    """Returns e^x as 2^n * e^rest, with a Taylor series. It is 0 below -60, and capped at 80."""
    x = builder.select(builder.fcmp_ordered(">", x, _fill(_MAX_EXPONENT)), _fill(_MAX_EXPONENT), x)
    rounded = builder.fadd(builder.fmul(x, _fill(1 / math.log(2))), _fill(_ROUNDER))
    n = builder.fsub(rounded, _fill(_ROUNDER))
    rest = _call(builder, "llvm.fma.v16f32", _FLOATS, n, _fill(-math.log(2)), x)
    series = _fill(1 / math.factorial(6))
    for degree in reversed(range(6)):
        term = _fill(1 / math.factorial(degree))
        series = _call(builder, "llvm.fma.v16f32", _FLOATS, series, rest, term)
    exponent = builder.shl(builder.bitcast(rounded, _INTS), _INTS([23] * LANES))
    power = builder.bitcast(builder.add(exponent, builder.bitcast(_fill(1.0), _INTS)), _FLOATS)
    is_tiny = builder.fcmp_ordered("<", x, _fill(_MIN_EXPONENT))
    return builder.select(is_tiny, _fill(0.0), builder.fmul(series, power))


def _define_operator(function: Any, instruction: str) -> None:
    type_callable(function)(lambda _: lambda a, b: a if a == b == _FLOAT_VECTOR else None)
    lower_builtin(function, _FLOAT_VECTOR, _FLOAT_VECTOR)(
        lambda _, builder, __, values: getattr(builder, instruction)(*values)
    )


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


# Vectors of int32, for the sums of products of bytes


@_primitive(_INT_VECTOR, None, types.int64)
def load_ints(builder: Any, pointer: Any, index: Any) -> Any:
    return builder.load(_locate_vector(builder, pointer, index), align=1)


@_primitive(_FLOAT_VECTOR, _INT_VECTOR)
def to_floats(builder: Any, vector: Any) -> Any:
    return builder.sitofp(vector, _FLOATS)


@_primitive(_INT_VECTOR, _INT_VECTOR, types.int32, _INT_VECTOR)
def dot(builder: Any, sums: Any, activations: Any, weights: Any) -> Any:
    """Adds to each lane of `sums` the dot product of four activations and that lane's four weights.

    All are bytes, packed in 32 bits.
    """
    instructions = _choose_instructions()
    width = 4 if instructions == "SDOT" else 8  # the lanes of one register
    register, vectors = ir.VectorType(_I32, width), (sums, _repeat(builder, activations), weights)
    octet_register, pairs = ir.VectorType(_I8, 4 * width), ir.VectorType(_I16, 2 * width)
    parts = []
    for first in range(0, LANES, width):
        lanes = register(list(range(first, first + width)))
        old, x, w = (builder.shuffle_vector(each, each, lanes) for each in vectors)
        x_bytes, w_bytes = builder.bitcast(x, octet_register), builder.bitcast(w, octet_register)
        if instructions == "SDOT":
            name = "llvm.aarch64.neon.sdot.v4i32.v16i8"
            parts.append(_call(builder, name, register, old, w_bytes, x_bytes))
        elif instructions == "VNNI":
            parts.append(_call(builder, "llvm.x86.avx512.vpdpbusd.256", register, old, x, w))
        else:  # export bounds each pair of weights, so that this sum of two products fits 16 bits
            twos = _call(builder, "llvm.x86.avx2.pmadd.ub.sw", pairs, x_bytes, w_bytes)
            fours = _call(builder, "llvm.x86.avx2.pmadd.wd", register, twos, pairs([1] * 2 * width))
            parts.append(builder.add(old, fours))
    while len(parts) > 1:
        width *= 2
        lanes = ir.VectorType(_I32, width)(list(range(width)))
        halves = zip(parts[::2], parts[1::2], strict=True)
        parts = [builder.shuffle_vector(low, high, lanes) for low, high in halves]
    return parts[0]


# Counters that threads share. A thread that reads a count sees all that was written before it.


@_primitive(types.int64, None, types.int64)
def increment(builder: Any, pointer: Any, index: Any) -> Any:
    """Adds 1 to an int64, and returns what it was before."""
    return builder.atomic_rmw("add", builder.gep(pointer, [index]), _I64(1), "acq_rel")


@_primitive(types.int64, None, types.int64)
def read_count(builder: Any, pointer: Any, index: Any) -> Any:
    return builder.load_atomic(builder.gep(pointer, [index]), "acquire", 8)


@_primitive(types.void)
def pause(builder: Any) -> None:
    """Lets another thread have this core, if one is waiting for it."""
    _call(builder, "sched_yield", _I32)
