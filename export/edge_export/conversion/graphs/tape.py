"""Writes ONNX graphs: a few short verbs over onnx-ir."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import ArrayLike, DTypeLike

CONTRIB = "com.microsoft"
"""The domain of ONNX Runtime's own operators."""

_CONTRIB_OPS = {
    "GroupQueryAttention",
    "MatMulIntegerToFloat",
    "MatMulNBits",
    "QGemm",
    "QuickGelu",
    "SkipSimplifiedLayerNormalization",
}
_PART_OF = "part_of"


class Tape:
    """Appends to a graph. Names that are not given are numbered in order, so they never vary."""

    def __init__(self, graph: ir.Graph) -> None:
        self.graph = graph
        self._small: dict[tuple[str, tuple[int, ...], bytes], ir.Value] = {}

    def input(self, name: str, dtype: DTypeLike, shape: list[int | str]) -> ir.Value:
        value = ir.val(name, _data_type(dtype), shape)
        self.graph.inputs.append(value)
        return value

    def output(self, value: ir.Value, name: str, dtype: DTypeLike, shape: list[int | str]) -> None:
        value.name, value.dtype, value.shape = name, _data_type(dtype), ir.Shape(shape)
        self.graph.outputs.append(value)

    def weight(self, name: str, array: ArrayLike, dtype: DTypeLike | None = None) -> ir.Value:
        tensor = ir.Tensor(np.asarray(array, dtype), name=name)
        value = ir.val(name, tensor.dtype, tensor.shape, const_value=tensor)
        self.graph.register_initializer(value)
        return value

    def rows_of(self, weight: ir.Value, start: int, stop: int) -> ir.Value:
        """Some rows of a weight, as a weight of their own. The file holds them once."""
        assert weight.const_value is not None
        value = self.weight(f"{weight.name}.{start}", weight.const_value.numpy()[start:stop])
        value.meta[_PART_OF] = weight, start
        return value

    def constant(self, values: ArrayLike, dtype: DTypeLike = np.int64) -> ir.Value:
        """A small tensor, stored once however often it is asked for."""
        array = np.asarray(values, dtype)
        key = (array.dtype.str, array.shape, array.tobytes())
        if key not in self._small:
            self._small[key] = self.weight(f"constant.{len(self._small)}", array)
        return self._small[key]

    def op(self, kind: str, *inputs: ir.Value | None, **attributes: Any) -> ir.Value:
        return self.ops(kind, 1, *inputs, **attributes)[0]

    def ops(
        self, kind: str, outputs: int, /, *inputs: ir.Value | None, **attributes: Any
    ) -> Sequence[ir.Value]:
        """An operator with several outputs."""
        domain = CONTRIB if kind in _CONTRIB_OPS else ""
        node = ir.node(kind, inputs, attributes, domain=domain, num_outputs=outputs)
        self.graph.append(node)
        return node.outputs

    def cast(self, value: ir.Value, source: DTypeLike, target: DTypeLike) -> ir.Value:
        if np.dtype(source) == np.dtype(target):
            return value
        return self.op("Cast", value, to=int(_data_type(target)))


def save(model: ir.Model, path: Path) -> None:
    """The weights go in a file of their own, which ONNX Runtime maps instead of reading."""
    data = path.with_suffix(".data").name
    weights = model.graph.initializers.values()
    parts = {value: value.const_value for value in weights if _PART_OF in value.meta}
    for value in parts:
        value.const_value = None
    ir.external_data.unload_from_model(model, path.parent, data, size_threshold_bytes=1024)
    for value, rows in parts.items():
        assert rows is not None
        whole, start = value.meta[_PART_OF]
        value.const_value = _within(whole.const_value, start, rows)
    ir.save(model, path)


def _within(whole: ir.TensorProtocol, start: int, rows: ir.TensorProtocol) -> ir.TensorProtocol:
    """The rows as a place in the file, unless the whole was too small to go there."""
    if not isinstance(whole, ir.ExternalTensor):
        return rows
    offset = (whole.offset or 0) + start * whole.nbytes // whole.shape.numpy()[0]
    return ir.ExternalTensor(
        whole.location,
        offset,
        rows.nbytes,
        rows.dtype,
        shape=ir.Shape(rows.shape.numpy()),
        name=rows.name or "",
    )


def _data_type(dtype: DTypeLike) -> ir.DataType:
    return ir.DataType.from_numpy(np.dtype(dtype))
