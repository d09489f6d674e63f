"""Kernels for a linear layer: its input is normalized, rotated, quantized and multiplied."""

import math

from edge_automata.runtime import inlined, inner
from edge_decode.model.cpu.layout import TILE_ROWS, Record
from edge_decode.model.cpu.simd import (
    LANES,
    ZERO_POINT,
    Pointer,
    Vector,
    dot,
    exp,
    floats,
    fma,
    ints,
    largest,
    load,
    load_ints,
    maximum,
    octets,
    prefetch,
    shift,
    splat,
    store,
    to_floats,
    total,
)

MAX_CODE = 127
"""What the peak of a row of activations is quantized to."""

Tile = tuple[Vector, Vector, Vector, Vector]

MIN_PEAK = 1e-20  # so that a row of zeros divides to zeros
_GELU_LINEAR = 2 * math.sqrt(2 / math.pi)
_GELU_CUBIC = 0.044715 * _GELU_LINEAR


@inner
def normalize(norm: Record, x: Pointer, width: int, out: Pointer) -> None:
    """RMSNorm. `out` may be `x`."""
    squares = splat(0.0)
    for at in range(0, width, LANES):
        squares = fma(load(x, at), load(x, at), squares)
    factor = splat(1 / math.sqrt(total(squares) / width + norm.epsilon))
    for at in range(0, width, LANES):
        store(out, at, load(x, at) * factor * load(floats(norm.gain, 0), at))


@inner
def activate(gate_up: Pointer, width: int, is_gelu: int, out: Pointer) -> None:
    """Writes `activation(gate) * up`. SiLU and tanh GELU are both `x * sigmoid(a polynomial)`."""
    linear = splat(-_GELU_LINEAR if is_gelu else -1.0)
    cubic = splat(-_GELU_CUBIC if is_gelu else 0.0)
    for at in range(0, width, LANES):
        x = load(gate_up, at)
        divisor = splat(1.0) + exp(x * fma(cubic * x, x, linear))
        store(out, at, x / divisor * load(gate_up, width + at))


@inner
def find_peak(x: Pointer, width: int) -> float:
    """Returns the largest magnitude, or NaN if a value is not finite."""
    zero = splat(0.0)
    peaks, nans = splat(MIN_PEAK), zero
    for at in range(0, width, LANES):
        values = load(x, at)
        peaks, nans = maximum(peaks, maximum(values, zero - values)), fma(values, zero, nans)
    peak: float = largest(peaks) + total(nans)
    return peak


@inner
def quantize(linear: Record, run: Record, row: int, x: Pointer, spare: Pointer) -> None:
    """Rotates `x`, and makes it a row of the layer's input. Both need room for a tile more."""
    width, size = linear.inputs, linear.rotation_size
    zero = splat(0.0)
    if linear.rotation:
        for first in range(0, width, TILE_ROWS * size):
            for column in range(0, size, LANES):
                matrix, start = floats(linear.rotation, column), (zero, zero, zero, zero)
                tile = multiply_tile(shift(x, first), size, matrix, size, size, start, matrix)
                store_tile(shift(spare, first + column), size, tile, splat(1.0))
        x = spare
    floats(run.peaks, row)[0] = peak = find_peak(x, width)
    codes, factor = octets(run.codes, row * width), splat(MAX_CODE / peak)
    for at in range(0, width, LANES):
        store(codes, at, fma(load(x, at), factor, splat(ZERO_POINT)))


@inner
def multiply(linear: Record, run: Record, rows: int, panel: int, out: Pointer) -> None:
    """Computes 16 outputs of each row, and meanwhile prefetches the weights of the next 16.

    So a pass of a few tokens computes while it waits for memory, and is hardly slower than one.
    """
    depth, column, stride = linear.inputs >> 2, LANES * panel, linear.outputs
    weights = ints(linear.codes, column * depth)
    start = load_ints(ints(linear.zero_sums, 0), column)
    scales, bias = load(floats(linear.scales, 0), column), load(floats(linear.bias, 0), column)
    tiles = rows // TILE_ROWS + rows % TILE_ROWS
    ahead, pace = shift(weights, LANES * depth), (LANES + tiles - 1) // tiles
    row = 0
    while row < rows:
        x, peaks = ints(run.codes, row * depth), floats(run.peaks, row)
        at = row * stride + column
        a = b = c = d = start
        if rows - row >= TILE_ROWS:
            for k in range(depth):
                prefetch(ahead, pace * k)
                w = load_ints(weights, LANES * k)
                a, b = dot(a, x[k], w), dot(b, x[depth + k], w)
                c, d = dot(c, x[2 * depth + k], w), dot(d, x[3 * depth + k], w)
            store(out, at + stride, fma(to_floats(b), splat(peaks[1]) * scales, bias))
            store(out, at + 2 * stride, fma(to_floats(c), splat(peaks[2]) * scales, bias))
            store(out, at + 3 * stride, fma(to_floats(d), splat(peaks[3]) * scales, bias))
            row += TILE_ROWS
        else:
            for k in range(depth):
                prefetch(ahead, pace * k)
                a = dot(a, x[k], load_ints(weights, LANES * k))
            row += 1
        store(out, at, fma(to_floats(a), splat(peaks[0]) * scales, bias))
        ahead = shift(ahead, pace * depth)


@inlined
def multiply_tile(
    x: Pointer,
    x_stride: int,
    matrix: Pointer,
    matrix_stride: int,
    depth: int,
    sums: Tile,
    later: Pointer,
) -> Tile:
    """Adds the product of [4, depth] floats and a [depth, 16] matrix to `sums`.

    Meanwhile it prefetches twice as many elements as the matrix has, from `later` on.
    """
    a, b, c, d = sums
    for k in range(depth):
        prefetch(later, 2 * LANES * k)
        w = load(matrix, k * matrix_stride)
        a, b = fma(splat(x[k]), w, a), fma(splat(x[x_stride + k]), w, b)
        c, d = fma(splat(x[2 * x_stride + k]), w, c), fma(splat(x[3 * x_stride + k]), w, d)
    return a, b, c, d


@inlined
def store_tile(out: Pointer, stride: int, tile: Tile, factors: Vector) -> None:
    store(out, 0, tile[0] * factors)
    store(out, stride, tile[1] * factors)
    store(out, 2 * stride, tile[2] * factors)
    store(out, 3 * stride, tile[3] * factors)
