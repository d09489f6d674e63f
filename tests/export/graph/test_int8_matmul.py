"""The 8-bit matrix multiplications and LM head, each in a graph of its own."""

import numpy as np
import onnx_ir as ir
import pytest
import torch

import edge_devices
from edge_export.families.decoder import Table
from edge_export.graph.builder import CONTRIB_DOMAIN, GraphBuilder
from edge_export.graph.int8_matmul import Int8Head, Int8MatMulBuilder
from edge_export.quantization.hadamard import make_hadamard
from tests.export.quantization.test_rounding import normal


def new_builder(path):
    graph = ir.Graph([], [], nodes=[], opset_imports={"": 18, CONTRIB_DOMAIN: 1}, name="test")
    return GraphBuilder(graph, path)


def test_a_multiplication_treats_each_token_alone(tmp_path):
    weight, x, rotation = normal(0, 48, 128), normal(1, 1, 4, 128), make_hadamard(128, 32)
    x[0, 0, 5], x[0, 1], x[0, 2] = 30_000, 0, 1  # a spike, nothing, and a constant
    builder = new_builder(tmp_path / "test.onnx")
    matmul = Int8MatMulBuilder(builder)
    inputs = matmul.rotate(builder.input("x", np.float32, [1, "n", 128]), 128, rotation)
    y = matmul.multiply("weight", inputs, weight, normal(2, 500, 128), rotation)
    builder.output(y, "y", np.float32, [1, "n", 48])
    builder.save(ir.Model(builder.graph, ir_version=9))
    session = edge_devices.import_onnxruntime().InferenceSession(
        tmp_path / "test.onnx", None, ["CPUExecutionProvider"]
    )

    (together,) = session.run(None, {"x": x})
    expected = x @ weight.T
    assert ((together - expected).std(axis=2) <= 0.03 * expected.std(axis=2)).all()
    (alone,) = session.run(None, {"x": x[:, 2:]})
    np.testing.assert_array_equal(alone, together[:, 2:])


def run_head(path, is_tied, **options):
    """Save a head of 272 tokens, and return its outputs and the offsets of its codes."""
    builder = new_builder(path)
    table = Table(torch.tensor(normal(0, 272, 64)), sample=torch.tensor(normal(1, 500, 64)))
    head = Int8Head(builder, table, make_hadamard(64, 32), **options)
    head.add_logits(builder.input("x", np.float32, [1, "rows", 64]))
    ids = builder.input("ids", np.int64, [1, "tokens"])
    if is_tied:
        builder.output(head.look_up(ids), "embedded", np.float32, [1, "tokens", 64])
    builder.save(ir.Model(builder.graph, ir_version=9))
    runtime = edge_devices.import_onnxruntime().InferenceSession(
        path, None, ["CPUExecutionProvider"]
    )
    outputs = runtime.run(None, {"x": normal(2, 1, 3, 64), "ids": np.array([[0, 150, 271]])})
    weights = ir.load(path).graph.initializers
    offsets = [value.const_value.offset for name, value in weights.items() if "head.codes" in name]
    return outputs, [offset - offsets[0] for offset in offsets]


@pytest.mark.parametrize(
    ("is_tied", "offsets"), [(True, [0, 0, 6400, 12800]), (False, [0, 6400, 12800])]
)
def test_the_head_is_stored_once_in_any_number_of_slices(tmp_path, is_tied, offsets):
    whole, _ = run_head(tmp_path / "whole.onnx", is_tied)
    sliced, found = run_head(tmp_path / "sliced.onnx", is_tied, slice_bytes=100 * 64)
    assert found == offsets
    np.testing.assert_equal(sliced, whole)
