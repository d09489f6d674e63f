"""A thin layer over onnx-ir for building a graph, whose weights go straight to disk."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import ArrayLike, DTypeLike, NDArray

CONTRIB_DOMAIN = "com.microsoft"
"""The domain of ONNX Runtime's own operators."""

_CONTRIB_OPS = {
    "FastGelu",
    "GroupQueryAttention",
    "MatMulIntegerToFloat",
    "MatMulNBits",
    "QGemm",
    "QuickGelu",
    "SkipSimplifiedLayerNormalization",
}
_MAX_INLINE_BYTES = 1024  # a larger weight goes to the data file
_ALIGNMENT = 64


class GraphBuilder:
    """Appends nodes and initializers to a graph. Generated names are numbered, so never vary."""

    def __init__(self, graph: ir.Graph, path: Path) -> None:
        """The graph will be saved at `path`. Its weights are written next to that as they are
        added, to a .data file that ONNX Runtime memory-maps."""
        self.graph = graph
        self._path, self._data = path, path.with_suffix(".data")
        self._constants: dict[tuple[str, tuple[int, ...], bytes], ir.Value] = {}

    def input(self, name: str, dtype: DTypeLike, shape: list[int | str]) -> ir.Value:
        value = ir.val(name, _to_data_type(dtype), shape)
        self.graph.inputs.append(value)
        return value

    def output(self, value: ir.Value, name: str, dtype: DTypeLike, shape: list[int | str]) -> None:
        value.name, value.dtype, value.shape = name, _to_data_type(dtype), ir.Shape(shape)
        self.graph.outputs.append(value)

    def weight(self, name: str, array: ArrayLike, dtype: DTypeLike | None = None) -> ir.Value:
        return self._register(self._store(name, np.asarray(array, dtype)))

    def weight_from_slices(self, name: str, slices: Iterable[NDArray[Any]]) -> ir.Value:
        """Adds the concatenation of `slices`, of which only one need be in memory at a time."""
        return self._register(self._write(name, slices))

    def slice_rows(self, weight: ir.Value, start: int, stop: int) -> ir.Value:
        """Adds a range of a weight's rows as an initializer. In the file, it shares their bytes."""
        whole, name = weight.const_value, f"{weight.name}.{start}"
        assert whole is not None
        if not isinstance(whole, ir.ExternalTensor):
            return self.weight(name, whole.numpy()[start:stop])
        rows, *rest = whole.shape.numpy()
        count, row_bytes = min(stop, rows) - start, whole.nbytes // rows
        offset, shape = (whole.offset or 0) + start * row_bytes, ir.Shape([count, *rest])
        return self._register(
            ir.ExternalTensor(
                whole.location, offset, count * row_bytes, whole.dtype, shape=shape, name=name
            )
        )

    def constant(self, values: ArrayLike, dtype: DTypeLike = np.int64) -> ir.Value:
        """Adds a small initializer, or reuses an equal one."""
        array = np.asarray(values, dtype)
        key = (array.dtype.str, array.shape, array.tobytes())
        if key not in self._constants:
            self._constants[key] = self.weight(f"constant.{len(self._constants)}", array)
        return self._constants[key]

    def op(self, op_type: str, *inputs: ir.Value | None, **attributes: Any) -> ir.Value:
        """Adds a node, and returns its only output."""
        return self.ops(op_type, 1, *inputs, **attributes)[0]

    def ops(
        self, op_type: str, outputs: int, /, *inputs: ir.Value | None, **attributes: Any
    ) -> Sequence[ir.Value]:
        """Adds a node, and returns its `outputs` outputs."""
        domain = CONTRIB_DOMAIN if op_type in _CONTRIB_OPS else ""
        node = ir.node(op_type, inputs, attributes, domain=domain, num_outputs=outputs)
        self.graph.append(node)
        return node.outputs

    def cast(self, value: ir.Value, source: DTypeLike, target: DTypeLike) -> ir.Value:
        if np.dtype(source) == np.dtype(target):
            return value
        return self.op("Cast", value, to=int(_to_data_type(target)))

    def save(self, model: ir.Model) -> None:
        """Saves the model, whose graph is this one, without the initializers that nothing reads."""
        for name, value in list(self.graph.initializers.items()):
            if not value.uses():
                del self.graph.initializers[name]
            elif getattr(value.const_value, "location", None) != self._data.name:
                assert value.const_value is not None
                value.const_value = self._store(name, value.const_value.numpy())
        ir.save(model, self._path)

    def _register(self, tensor: ir.TensorProtocol) -> ir.Value:
        value = ir.val(
            tensor.name, tensor.dtype, ir.Shape(tensor.shape.numpy()), const_value=tensor
        )
        self.graph.register_initializer(value)
        return value

    def _store(self, name: str, array: NDArray[Any]) -> ir.TensorProtocol:
        if array.nbytes <= _MAX_INLINE_BYTES:
            return ir.Tensor(array.copy(), name=name)
        return self._write(name, [array])

    def _write(self, name: str, slices: Iterable[NDArray[Any]]) -> ir.ExternalTensor:
        with self._data.open("ab") as file:
            file.write(bytes(-file.tell() % _ALIGNMENT))
            offset, rows = file.tell(), 0
            for array in slices:
                file.write(np.ascontiguousarray(array).data)
                rows += len(array)
            size = file.tell() - offset
        dtype, shape = _to_data_type(array.dtype), ir.Shape([rows, *array.shape[1:]])
        return ir.ExternalTensor(self._data.name, offset, size, dtype, shape=shape, name=name)


def _to_data_type(dtype: DTypeLike) -> ir.DataType:
    return ir.DataType.from_numpy(np.dtype(dtype))
