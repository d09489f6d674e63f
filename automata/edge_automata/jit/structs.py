"""Lets kernels pass a named tuple of arrays as one pointer.

Numba passes a tuple field by field, and an array as seven numbers, so a function of the parser
would take over a hundred arguments. That is slow to call, and much slower to compile.
"""

from collections.abc import Sequence
from typing import Any, TypeVar

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)

_Class = TypeVar("_Class", bound=type)


class Struct(types.Type):  # type: ignore[misc]
    """The Numba type of a named tuple that is marked with `struct`: a pointer to its fields."""

    def __init__(self, instance_class: Any, members: Sequence[Any]) -> None:
        self.instance_class, self.types = instance_class, tuple(members)
        super().__init__(f"{instance_class.__name__}({', '.join(map(str, members))})")

    @property
    def key(self) -> object:
        return self.instance_class, self.types


def struct(cls: _Class) -> _Class:
    """Marks a named tuple that Python passes to kernels, which can then only read its fields.

    A field is an array, a number or another struct.
    """

    def get_type(value: tuple[Any, ...], context: Any) -> Struct | None:
        members = [typeof_impl(member, context) for member in value]
        return None if None in members else Struct(cls, members)

    typeof_impl.register(cls, get_type)
    return cls


@register_model(Struct)
class _StructModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Struct) -> None:
        # A nested struct is stored in place, so that a copy of the outer one is complete.
        fields = [manager[member].get_value_type() for member in kind.types]
        layout = ir.LiteralStructType(
            field.pointee if isinstance(member, Struct) else field
            for member, field in zip(kind.types, fields, strict=True)
        )
        super().__init__(manager, kind, layout.as_pointer())


@infer_getattr
class _StructAttributes(AttributeTemplate):  # type: ignore[misc]
    key = Struct

    def generic_resolve(self, kind: Struct, name: str) -> Any:
        return dict(zip(kind.instance_class._fields, kind.types, strict=True)).get(name)


@lower_getattr_generic(Struct)  # type: ignore[untyped-decorator]
def _get_field(context: Any, builder: Any, kind: Struct, pointer: Any, name: str) -> Any:
    index = kind.instance_class._fields.index(name)
    field = cgutils.gep_inbounds(builder, pointer, 0, index)
    return field if isinstance(kind.types[index], Struct) else builder.load(field)


@unbox(Struct)  # type: ignore[untyped-decorator]
def _unbox_struct(kind: Struct, value: Any, unboxer: Any) -> Any:
    """Copies the fields to the stack of the wrapper that Python calls."""
    pointer = cgutils.alloca_once(unboxer.builder, unboxer.context.get_value_type(kind).pointee)
    failed = _unbox_fields(kind, value, pointer, unboxer)
    with unboxer.builder.if_then(failed, likely=False):
        message = f"the fields of a {kind.instance_class.__name__} have changed their types"
        unboxer.pyapi.err_set_string("PyExc_TypeError", message)
    return NativeValue(pointer, is_error=failed)


def _unbox_fields(kind: Struct, value: Any, pointer: Any, unboxer: Any) -> Any:
    """Stores the fields of the tuple `value` at `pointer`. Returns whether any had a wrong type."""
    builder, python = unboxer.builder, unboxer.pyapi
    failed = cgutils.false_bit
    for index, member in enumerate(kind.types):
        item = python.tuple_getitem(value, index)
        field = cgutils.gep_inbounds(builder, pointer, 0, index)
        if isinstance(member, Struct):
            is_error = _unbox_fields(member, item, field, unboxer)
        elif isinstance(member, types.Array):
            status = python.numba_array_adaptor(item, builder.bitcast(field, python.voidptr))
            is_error = cgutils.is_not_null(builder, status)
        else:
            native = unboxer.unbox(member, item)
            builder.store(native.value, field)
            is_error = native.is_error
        failed = builder.or_(failed, is_error)
    return failed
