import numpy as np
import onnx_ir as ir
import pytest

import edge_devices
from edge_export.quantize import quantize_blocks
from edge_export.rotated import quantize_rows, rotated_product
from edge_export.tape import CONTRIB, Tape


@pytest.mark.parametrize("bits", [4, 8])
def test_blocks_are_within_a_step(bits):
    weight = np.random.default_rng(0).normal(size=(9, 70)).astype(np.float32)
    weight[3] = 0
    blocks = quantize_blocks(weight, bits, 32)
    codes = blocks.codes
    if bits == 4:
        codes = np.stack([codes & 15, codes >> 4], axis=-1).reshape(9, 3, 32)
    restored = ((codes - 2.0 ** (bits - 1)) * blocks.scales[..., None]).reshape(9, -1)[:, :70]
    step = np.abs(weight).max(axis=1, keepdims=True) / 2 ** (bits - 1)
    assert (np.abs(restored - weight) <= step).all()


def test_no_pair_of_codes_can_saturate():
    weight = np.random.default_rng(0).normal(size=(5000, 8)).astype(np.float32)
    weight[:3] = [[1], [-1], [0]]
    codes, scales = quantize_rows(weight)
    pairs = codes.astype(int).reshape(-1, 2)
    assert 255 * pairs.clip(min=0).sum(axis=1).max() <= 32767
    assert 255 * pairs.clip(max=0).sum(axis=1).min() >= -32768
    assert (np.abs(codes * scales[:, None] - weight) <= 0.5001 * scales[:, None]).all()


def test_a_rotated_product_treats_each_token_alone():
    draw = np.random.default_rng(0)
    weight = draw.normal(size=(48, 128)).astype(np.float32)
    x = draw.normal(size=(1, 4, 128)).astype(np.float32)
    x[0, 0, 5], x[0, 1], x[0, 2] = 30_000, 0, 1  # a spike, nothing, and a constant
    tape = Tape(ir.Graph([], [], nodes=[], opset_imports={"": 18, CONTRIB: 1}, name="product"))
    y = rotated_product(tape, "weight", tape.input("x", np.float32, [1, "n", 128]), weight)
    tape.output(y, "y", np.float32, [1, "n", 48])
    model = ir.to_proto(ir.Model(tape.graph, ir_version=9)).SerializeToString()
    session = edge_devices.onnxruntime().InferenceSession(model, None, ["CPUExecutionProvider"])

    (together,) = session.run(None, {"x": x})
    expected = x @ weight.T
    assert ((together - expected).std(axis=2) <= 0.03 * expected.std(axis=2)).all()
    (alone,) = session.run(None, {"x": x[:, 3:]})
    np.testing.assert_allclose(alone, together[:, 3:], atol=1e-5)
