"""The 8-bit head: for all tokens, for a short list of them, and as a tied embedding.

One table serves all three. It has a row for each token, so that a few rows are cheap to fetch, and
QGemm is the operator of the integer GEMM that takes its weights that way round.
"""

import numpy as np
import onnx_ir as ir

from edge_export.conversion.graphs.rotated import ZERO, Rotated, turned
from edge_export.conversion.graphs.tape import Tape
from edge_export.conversion.weights.quantize import Floats
from edge_export.conversion.weights.rounding import TOP, round_weights

_SLICE_BYTES = 4 << 20
"""ONNX Runtime packs a copy of the table as it loads, and keeps scratch of the size that it packed.
Packed in slices with names of their own, the table also leaves memory but for the rows in use."""


class Head:
    def __init__(self, tape: Tape, weight: Floats, sample: Floats, turn: Floats) -> None:
        """`weight` is [tokens, inputs], for inputs like `sample`."""
        self._tape, self._rotated, self._turn = tape, Rotated(tape), turn
        self._tokens, self._width = weight.shape
        codes, scales = round_weights(turned(weight, turn), turned(sample, turn))
        self._codes = tape.weight("head.codes", codes.T)
        self._scales = tape.weight("head.scales", scales)
        self._zeros = tape.weight("head.zeros", np.zeros(self._tokens, np.int8))

    def look_up(self, ids: ir.Value) -> ir.Value:
        tape, op = self._tape, self._tape.op
        codes = tape.cast(op("Gather", self._codes, ids), np.int8, np.float32)
        scales = op("Unsqueeze", op("Gather", self._scales, ids), tape.constant([2]))
        return self._rotated.turn(op("Mul", codes, scales), self._width, self._turn.T)

    def write(self, x: ir.Value) -> None:
        """Both outputs come from the same integer sums, so they agree to the bit."""
        tape, op = self._tape, self._tape.op
        whole_rows = tape.input("whole_rows", np.int64, ["whole"])
        shortlist = tape.input("shortlist", np.int64, ["listed"])
        rows = self._rotated.quantize(self._rotated.turn(x, self._width, self._turn))
        table = (self._codes, self._scales, self._zeros)

        codes, peak = (op("Gather", part, whole_rows, axis=1) for part in (rows.codes, rows.peak))
        step = -(-_SLICE_BYTES // self._width)
        slices = [
            [tape.rows_of(part, start, min(start + step, self._tokens)) for part in table]
            for start in range(0, self._tokens, step)
        ]
        logits = self._logits(codes, peak, slices)
        tape.output(logits, "logits", np.float32, [1, "whole", self._tokens])

        listed = [op("Gather", part, shortlist) for part in table]
        logits = self._logits(rows.codes, rows.peak, [listed])
        tape.output(logits, "shortlist_logits", np.float32, [1, "rows", "listed"])

    def _logits(self, codes: ir.Value, peak: ir.Value, slices: list[list[ir.Value]]) -> ir.Value:
        op, constant = self._tape.op, self._tape.constant
        step, zero = constant(1 / TOP, np.float32), constant(ZERO, np.uint8)
        codes = op("Squeeze", codes, constant([0]))
        sums = [op("QGemm", codes, step, zero, *table, transB=1) for table in slices]
        return op("Mul", op("Concat", *sums, axis=1) if len(sums) > 1 else sums[0], peak)
