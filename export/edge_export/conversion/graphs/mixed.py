"""Arithmetic in standard operators and two precisions, for a compiler that keeps to their types.

Only weights, and what a product takes and gives, are float16. The rest is float32: the residual
stream of a small model comes near float16's limit, and its squares go far past it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from edge_export.conversion.graphs.decoder import stacked
from edge_export.conversion.graphs.tape import Tape

_HEADROOM = 16  # a projection works on values this much smaller. A power of two rounds nothing


class MixedTape(Tape):
    def narrow(self, x: ir.Value) -> ir.Value:
        return self.cast(x, np.float32, np.float16)

    def widen(self, x: ir.Value) -> ir.Value:
        return self.cast(x, np.float16, np.float32)

    def product(self, kind: str, left: ir.Value, right: ir.Value, **attributes: int) -> ir.Value:
        """Of float16 factors, as float32.

        Casts around a product are how TensorRT is asked for a float16 kernel that sums in float32.
        """
        result = self.op(kind, self.widen(left), self.widen(right), **attributes)
        return self.widen(self.narrow(result))

    def project(self, name: str, x: ir.Value, *layers: Any) -> ir.Value:
        """Linear layers with one input, their outputs side by side."""
        weight, bias = stacked(*layers)
        x = self.narrow(self.op("Mul", x, self.constant(1 / _HEADROOM, np.float32)))
        y = self.product("Gemm", x, self.weight(name, weight, np.float16), transB=1)
        y = self.op("Mul", y, self.constant(_HEADROOM, np.float32))
        return y if bias is None else self.op("Add", y, self.weight(f"{name}.bias", bias))

    def project_each(self, name: str, x: ir.Value, *layers: Any) -> Sequence[ir.Value]:
        """The output of each layer, from one product."""
        widths = self.constant([layer.out_features for layer in layers])
        return self.ops("Split", len(layers), self.project(name, x, *layers), widths, axis=1)

    def norm(self, name: str, x: ir.Value, norm: Any) -> ir.Value:
        """RMSNorm, along the last axis."""
        mean = self.op("ReduceMean", self.op("Mul", x, x), axes=[-1])
        size = self.op(
            "Sqrt", self.op("Add", mean, self.constant(norm.variance_epsilon, np.float32))
        )
        return self.op("Mul", self.op("Div", x, size), self.weight(name, norm.weight.numpy()))

    def reshape(self, x: ir.Value, *shape: int) -> ir.Value:
        return self.op("Reshape", x, self.constant(shape))

    def length(self, x: ir.Value) -> ir.Value:
        """Of the first axis, as a scalar."""
        return self.op("Gather", self.op("Shape", x), self.constant(0))

    def count(self, stop: ir.Value) -> ir.Value:
        """0, 1, ... up to `stop`."""
        return self.op("Range", self.constant(0), stop, self.constant(1))
