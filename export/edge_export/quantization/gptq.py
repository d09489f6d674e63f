"""GPTQ: rounds weights to signed 8-bit codes, with one scale for each output channel.

A layer's inputs are correlated, so the columns that follow can partly compensate for the error of
rounding one column.
"""

import numpy as np
import torch
from numpy.typing import NDArray

from edge_export.quantization.blockwise import Floats

MAX_CODE = 127

# Without VNNI, x86 adds the products of columns 2k and 2k + 1 in 16 bits. Inputs reach 255, so that
# sum saturates unless the two codes add up to 128 at most. Bounding the pair costs half a bit;
# giving each code 7 bits would cost a whole one.
_MAX_PAIR_SUM = 128

_SPAN = 1024  # columns that compensate for each other. Bounded, to keep the time linear
_BATCH = 32  # columns rounded between two updates of the rest
_DAMPING = 0.6  # added to the Hessian's diagonal. High, because the calibration text is short
_EPSILON = 1e-30


def quantize_gptq(weight: Floats, inputs: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Quantizes a weight of [outputs, columns], given calibration inputs of [tokens, columns].

    Returns the codes, [columns, outputs], and the scales, [outputs].
    """
    pairs = np.abs(weight[:, 0:-1:2] + weight[:, 1::2]).max(axis=1, initial=_EPSILON)
    scales = np.maximum(np.abs(weight).max(axis=1), pairs) / np.float32(MAX_CODE)
    columns = np.ascontiguousarray((weight / scales[:, None]).T)
    sample = torch.nn.functional.normalize(torch.from_numpy(inputs), dim=1)  # tokens weigh alike
    for start in range(0, len(columns), _SPAN):
        span = slice(start, start + _SPAN)
        _round_span(torch.from_numpy(columns[span]), _compute_feedback(sample[:, span]))
    return columns.astype(np.int8), scales


def _compute_feedback(sample: torch.Tensor) -> torch.Tensor:
    """Returns a matrix whose [j, i] is the share of column i's error that column j > i absorbs."""
    hessian = sample.T @ sample
    hessian.diagonal().add_(hessian.diagonal().mean() * _DAMPING + _EPSILON)
    factor: torch.Tensor = torch.linalg.cholesky(hessian.flip(0, 1)).flip(0, 1)
    return (factor / factor.diagonal()).T.contiguous()


def _round_span(columns: torch.Tensor, feedback: torch.Tensor) -> None:
    """Replaces `columns` by their codes, in place."""
    errors = columns.clone()  # weights minus codes, once a column is rounded
    codes, error_rows = columns.numpy(), errors.numpy()
    for start in range(0, len(columns), _BATCH):
        batch = slice(start, min(start + _BATCH, len(columns)))
        columns[batch].addmm_(feedback[batch, :start], errors[:start])
        for index in range(start, batch.stop):
            columns[index].addmv_(errors[start:index].T, feedback[index, start:index])
            code = np.rint(codes[index])
            if index % 2:
                code = np.minimum(code, _MAX_PAIR_SUM - codes[index - 1])
                code = np.maximum(code, -_MAX_PAIR_SUM - codes[index - 1])
            codes[index] = np.maximum(np.minimum(code, MAX_CODE), -MAX_CODE)
            error_rows[index] -= codes[index]
