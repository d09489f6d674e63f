"""Translates Numba's typed IR to LLVM's, with short forms of what kernels do most.

Numba's general code takes 30 instructions for an element of an array, 100 for a loop over a range
and 150 for a slice, and leaves it to LLVM to remove them. Each costs time at every later stage.
The forms here mean the same. Whatever they do not cover goes to Numba.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

from llvmlite.ir import Constant
from numba import types
from numba.core import cgutils, ir
from numba.core.lowering import Lower

from edge_automata.jit.structs import Struct

_ZERO = cgutils.intp_t(0)


class KernelLower(Lower):  # type: ignore[misc]
    """Overrides hooks of Numba's class. Each `_lower_*` returns None for a case that it leaves."""

    def extract_function_arguments(self) -> Any:
        values = super().extract_function_arguments()
        if not self.fndesc.inline:
            self.function.attributes.add("noinline")  # into its own wrapper
            for kind, value in zip(self.fndesc.argtypes, values, strict=True):
                if isinstance(kind, Struct):
                    # No kernel writes to a struct, so its fields can be read once, before a loop.
                    value.add_attribute("noalias")
                    size = self.context.get_abi_sizeof(value.type.pointee)
                    value.attributes.dereferenceable = size
        return values

    def alloca_lltype(self, name: str, kind: Any, datamodel: Any = None) -> Any:
        return cgutils.alloca_once(self.builder, kind, name=name)  # without debug information

    def lower_inst(self, statement: Any) -> None:
        if isinstance(statement, ir.Assign):  # Numba would first format it, for debugging
            name = statement.target.name
            self.storevar(self.lower_assign(self.typeof(name), statement), name)
            return
        is_static = isinstance(statement, ir.StaticSetItem)
        if is_static or isinstance(statement, ir.SetItem):
            index = statement.index_var if is_static else statement.index
            if (pointer := self._get_element_pointer(statement.target, index)) is not None:
                kind = self.typeof(statement.target.name).dtype
                value = self._cast_var(statement.value, kind)
                self.context.pack_value(self.builder, kind, value, pointer)
                return
        super().lower_inst(statement)

    def lower_expr(self, result: Any, expr: Any) -> Any:
        value = None
        match expr.op:
            case "getitem":
                value = self._lower_subscript(result, expr.value, expr.index)
            case "static_getitem":
                value = self._lower_subscript(result, expr.value, expr.index_var)
            case "call":
                value = self._lower_known_call(result, expr)
            case "getiter" | "iternext":
                value = self._lower_range_loop(result, expr.value)
            case "pair_first" | "pair_second":
                position = int(expr.op == "pair_second")
                pair = self.typeof(expr.value.name)
                kind = (pair.first_type, pair.second_type)[position]
                value = self.builder.extract_value(self.loadvar(expr.value.name), position)
                value = self.context.cast(self.builder, value, kind, result)
        return super().lower_expr(result, expr) if value is None else value

    def lower_binop(self, result: Any, expr: Any, operation: Any) -> Any:
        if expr.static_rhs is not ir.UNDEFINED:  # a constant exponent
            return super().lower_binop(result, expr, operation)
        kinds = self.fndesc.calltypes[expr].args
        function, signature = _resolve_operator(self.context.typing_context, operation, kinds)
        operands = list(map(self._cast_var, (expr.lhs, expr.rhs), signature.args))
        value = self.context.get_function(function, signature)(self.builder, operands)
        return self.context.cast(self.builder, value, signature.return_type, result)

    def _lower_known_call(self, result: Any, call: Any) -> Any:
        """Lowers `len` of an array, and a call of another kernel."""
        callee, signature = self.typeof(call.func.name), self.fndesc.calltypes[call]
        if call.kws or call.vararg or isinstance(signature.return_type, types.Optional):
            return None
        if getattr(callee, "typing_key", None) is len and _is_contiguous(signature.args[0]):
            value = self._get_shape(call.args[0])[0]
        elif isinstance(callee, types.Dispatcher):
            arguments = self.fold_call_args(callee, signature, call.args, None, ())
            value = self._call(callee.dispatcher.overloads[signature.args], arguments)
        else:
            return None
        return self.context.cast(self.builder, value, signature.return_type, result)

    def _call(self, compiled: Any, arguments: Sequence[Any]) -> Any:
        """Calls a function, and passes its exception on: a kernel has no `try`."""
        builder, context, callee = self.builder, self.context, compiled.fndesc
        self.library.add_linking_library(compiled.library)
        function = context.declare_function(self.module, callee)
        returned = cgutils.alloca_once(builder, function.args[0].type.pointee)
        flattened = context.get_arg_packer(callee.argtypes).as_arguments(builder, arguments)
        exception = self.function.args[1]
        status = builder.call(function, [returned, exception, *flattened])
        with builder.if_then(cgutils.is_not_null(builder, status), likely=False):
            builder.ret(status)
        return context.get_returned_value(builder, callee.restype, builder.load(returned))

    def _lower_range_loop(self, result: Any, source: Any) -> Any:
        """Lowers the start of a loop over a range, or one step of it."""
        builder, kind = self.builder, self.typeof(source.name)
        if isinstance(kind, types.RangeType) and kind.dtype.signed:
            start, stop, step = cgutils.unpack_tuple(builder, self.loadvar(source.name), 3)
            counter = cgutils.alloca_once_value(builder, start)
            return self._build(result, counter, stop, step)
        if isinstance(kind, types.RangeIteratorType) and kind.yield_type.signed:
            counter, stop, step = cgutils.unpack_tuple(builder, self.loadvar(source.name), 3)
            number = builder.load(counter)
            builder.store(builder.add(number, step, flags=["nsw"]), counter)
            is_within = builder.select(
                cgutils.is_neg_int(builder, step),
                builder.icmp_signed(">", number, stop),
                builder.icmp_signed("<", number, stop),
            )
            return self._build(result, number, is_within)
        return None

    def _lower_subscript(self, result: Any, array: Any, index: Any) -> Any:
        """Lowers `array[index]` for an element, or for a row or a slice of the first axis."""
        builder, kind = self.builder, self.typeof(array.name)
        if (pointer := self._get_element_pointer(array, index)) is not None:
            value = self.context.unpack_value(builder, kind.dtype, pointer)
            return self.context.cast(builder, value, kind.dtype, result)
        if index is None or not (_is_contiguous(kind) and _is_contiguous(result)):
            return None
        index_kind = self.typeof(index.name)
        if isinstance(index_kind, types.Integer):
            size, *shape = self._get_shape(array)
            start = self._resolve_index(self.loadvar(index.name), index_kind, size, 0)
        elif index_kind == types.slice2_type:
            size, *shape = self._get_shape(array)
            bounds = cgutils.unpack_tuple(builder, self.loadvar(index.name), 2)
            start, stop = (self._wrap_negative(bound, size) for bound in bounds)
            start = self._clamp(start, _ZERO, size)
            shape.insert(0, builder.sub(self._clamp(stop, start, size), start))
        else:
            return None
        meminfo, parent, _, item_size, data, _, strides = cgutils.unpack_tuple(
            builder, self.loadvar(array.name), 7
        )
        strides = cgutils.unpack_tuple(builder, strides)
        count = shape[0]
        for length in shape[1:]:
            count = builder.mul(count, length)
        for length in shape[len(shape) + 1 - kind.ndim :]:
            start = builder.mul(start, length)
        axes = (cgutils.pack_array(builder, each) for each in (shape, strides[-len(shape) :]))
        data = builder.gep(data, [start])
        return self._build(result, meminfo, parent, count, item_size, data, *axes)

    def _get_element_pointer(self, array: Any, index: Any) -> Any:
        """Returns the address of one element of a contiguous array, or None in all other cases."""
        builder, kind = self.builder, self.typeof(array.name)
        if index is None or not _is_contiguous(kind):
            return None
        index_kind = self.typeof(index.name)
        is_tuple = isinstance(index_kind, types.BaseTuple)
        kinds = index_kind.types if is_tuple else (index_kind,)
        if len(kinds) != kind.ndim or not all(isinstance(each, types.Integer) for each in kinds):
            return None
        indexes, offset = self.loadvar(index.name), None
        for axis, size in enumerate(self._get_shape(array)):
            at = builder.extract_value(indexes, axis) if is_tuple else indexes
            at = self._resolve_index(at, kinds[axis], size, axis)
            offset = at if offset is None else builder.add(builder.mul(offset, size), at)
        data = self.context.data_model_manager[kind].get(builder, self.loadvar(array.name), "data")
        return builder.gep(data, [offset])

    def _get_shape(self, array: Any) -> list[Any]:
        kind, value = self.typeof(array.name), self.loadvar(array.name)
        field = self.context.data_model_manager[kind].get_field_position("shape")
        return [self.builder.extract_value(value, [field, axis]) for axis in range(kind.ndim)]

    def _resolve_index(self, index: Any, kind: Any, size: Any, axis: int) -> Any:
        index = self.context.cast(self.builder, index, kind, types.intp)
        if kind.signed:
            index = self._wrap_negative(index, size)
        if self.context.enable_boundscheck:
            cgutils.do_boundscheck(self.context, self.builder, index, size, axis)
        return index

    def _wrap_negative(self, index: Any, size: Any) -> Any:
        is_negative = cgutils.is_neg_int(self.builder, index)
        return self.builder.select(is_negative, self.builder.add(index, size), index)

    def _clamp(self, value: Any, low: Any, high: Any) -> Any:
        value = self.builder.select(self.builder.icmp_signed("<", value, low), low, value)
        return self.builder.select(self.builder.icmp_signed(">", value, high), high, value)

    def _build(self, kind: Any, *fields: Any) -> Any:
        """Returns a value of a Numba type that is an LLVM struct, from its leading fields."""
        value = Constant(self.context.get_value_type(kind), None)
        for position, field in enumerate(fields):
            value = self.builder.insert_value(value, field, position)
        return value


@cache
def _resolve_operator(typing_context: Any, operation: Any, kinds: tuple[Any, ...]) -> Any:
    """Returns an operator's Numba type and signature, which Numba would find at each use."""
    function = typing_context.resolve_value_type(operation)
    return function, typing_context.resolve_function_type(function, kinds, {})


def _is_contiguous(kind: Any) -> bool:
    # Numba calls every array of packed records unaligned.
    return (
        isinstance(kind, types.Array)
        and kind.layout == "C"
        and kind.ndim > 0
        and (kind.aligned or isinstance(kind.dtype, types.Record))
    )
