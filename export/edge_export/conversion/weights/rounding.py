"""Rounds weights to the signed 8-bit codes of the integer GEMM, with one scale for each output.

A product's inputs are correlated, so the error of rounding one column of weights can be made up for
in part by the columns that follow. This is the method of GPTQ.
"""

import numpy as np
import torch
from numpy.typing import NDArray

from edge_export.conversion.weights.quantize import Floats

TOP = 127
"""The largest code."""

# Without VNNI, x86 adds the products of columns 2k and 2k + 1 in 16 bits. Inputs reach 255, so that
# sum saturates unless the two codes add up to 128 at most. Bounding the pair costs half a bit;
# giving each code 7 bits would cost a whole one.
_PAIR = 128

_SPAN = 1024  # columns that make up for one another; bounded, so that time is linear in the weights
_BATCH = 32  # columns rounded between two updates of the rest
_DOUBT = 0.6  # the weight of uncorrelated inputs beside the sample's, which is small
_TINY = 1e-30


def round_weights(weight: Floats, inputs: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Codes of [columns, outputs], and scales, for a `weight` of [outputs, columns].

    `inputs` is a sample of [tokens, columns].
    """
    pairs = np.abs(weight[:, 0:-1:2] + weight[:, 1::2]).max(axis=1, initial=_TINY)
    scales = np.maximum(np.abs(weight).max(axis=1), pairs) / np.float32(TOP)
    columns = np.ascontiguousarray((weight / scales[:, None]).T)
    sample = torch.nn.functional.normalize(torch.from_numpy(inputs), dim=1)  # tokens weigh alike
    for start in range(0, len(columns), _SPAN):
        span = slice(start, start + _SPAN)
        _round_span(torch.from_numpy(columns[span]), _shares(sample[:, span]))
    return columns.astype(np.int8), scales


def _shares(sample: torch.Tensor) -> torch.Tensor:
    """[j, i]: the share of the change to column i that the later column j makes up for."""
    moments = sample.T @ sample
    moments.diagonal().add_(moments.diagonal().mean() * _DOUBT + _TINY)
    factor: torch.Tensor = torch.linalg.cholesky(moments.flip(0, 1)).flip(0, 1)
    return (factor / factor.diagonal()).T.contiguous()


def _round_span(columns: torch.Tensor, shares: torch.Tensor) -> None:
    """In place."""
    losses = columns.clone()  # for each column that is done, its weights less its codes
    codes, lost = columns.numpy(), losses.numpy()
    for start in range(0, len(columns), _BATCH):
        batch = slice(start, min(start + _BATCH, len(columns)))
        columns[batch].addmm_(shares[batch, :start], losses[:start])
        for index in range(start, batch.stop):
            columns[index].addmv_(losses[start:index].T, shares[index, start:index])
            code = np.rint(codes[index])
            if index % 2:
                code = np.minimum(code, _PAIR - codes[index - 1])
                code = np.maximum(code, -_PAIR - codes[index - 1])
            codes[index] = np.maximum(np.minimum(code, TOP), -TOP)
            lost[index] -= codes[index]
