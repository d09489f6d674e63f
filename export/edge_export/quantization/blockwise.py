"""Round-to-nearest quantization in blocks, in the layout of ONNX Runtime's MatMulNBits."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class QuantizedBlocks:
    """A matrix whose rows are cut into blocks. Each weight is `(code - 2**(bits-1)) * scale`."""

    codes: NDArray[np.uint8]
    """[rows, blocks, bytes of a block]. With 4 bits, the first of two codes is the low half."""
    scales: Floats
    """[rows, blocks]"""


def quantize_blocks(weight: Floats, bits: int, size: int) -> QuantizedBlocks:
    """Quantizes a weight of [rows, columns] to `bits` bits, with one scale for `size` columns."""
    rows, columns = weight.shape
    blocks = np.pad(weight, ((0, 0), (0, -columns % size))).reshape(rows, -1, size)
    middle = 1 << (bits - 1)
    # There is one more negative code than positive. A signed scale gives it to the largest weight.
    low, high = blocks.min(axis=2), blocks.max(axis=2)
    scales = np.where(high > -low, high, low) / np.float32(-middle)
    blocks /= np.where(scales == 0, np.float32(1), scales)[..., None]
    np.clip(np.rint(blocks, out=blocks), -middle, middle - 1, out=blocks)
    codes = np.add(blocks, middle, out=blocks).astype(np.uint8)
    if bits == 4:
        codes = (codes[..., 0::2] | codes[..., 1::2] << 4).astype(np.uint8)
    return QuantizedBlocks(codes, scales)
