"""What TensorRT's ONNX parser takes, of the operators that a decoder could use.

The source is docs/operators.md of github.com/onnx/onnx-tensorrt. An entry is here if the pages for
both 8.5 and 10.12 have it, which lie either side of JetPack 6's 10.3. int64, which TensorRT has
since 10.0, counts as int32 on the older page.
"""

OPSETS = range(9, 18)

_FLOATS = {"float32", "float16"}
_NUMBERS = _FLOATS | {"int32", "int64"}
_ALL = _NUMBERS | {"bool"}

TYPES = {
    **dict.fromkeys(["Gemm", "MatMul", "ReduceMean", "Sigmoid", "Softmax", "Sqrt"], _FLOATS),
    **dict.fromkeys(["Add", "Div", "Equal", "Greater", "Mul", "Range", "Sub"], _NUMBERS),
    **dict.fromkeys(["Cast", "Concat", "Gather", "Reshape", "Shape", "Slice", "Split"], _ALL),
    **dict.fromkeys(["Transpose", "Where"], _ALL),
    "Or": {"bool"},
}
"""By operator, the types of its inputs."""

SHAPE_INPUTS = {"Range": (0, 1, 2), "Reshape": (1,), "Slice": (1, 2, 3, 4), "Split": (1,)}
"""By operator, the inputs whose values decide a shape."""
