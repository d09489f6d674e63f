import numpy as np
import pytest

from edge_export.quantization.blockwise import quantize_blocks
from edge_export.quantization.gptq import quantize_gptq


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


def normal(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def test_no_pair_of_codes_can_saturate():
    weight = normal(0, 5000, 70)
    weight[:3] = [[1], [-1], [0]]
    codes, scales = quantize_gptq(weight, normal(1, 3, 70))
    pairs = codes.T.astype(int).reshape(-1, 2)
    assert 255 * pairs.clip(min=0).sum(axis=1).max() <= 32767
    assert 255 * pairs.clip(max=0).sum(axis=1).min() >= -32768
    assert (np.abs(codes * scales - weight.T) <= 3 * scales).all()


def test_feedback_beats_the_nearest_code_on_unseen_inputs():
    weight = normal(0, 40, 1101)  # odd, and wider than one span
    inputs = normal(1, 600, 20) @ normal(2, 20, 1101) + normal(3, 600, 1101)
    codes, scales = quantize_gptq(weight, inputs[:300])
    nearest = np.rint(weight.T / scales)
    ours, plain = ((inputs[300:] @ (c * scales - weight.T)).std() for c in (codes, nearest))
    assert ours < 0.5 * plain
