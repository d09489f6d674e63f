"""Kernels for grouped-query attention over the paged KV cache, whose layout `kv_blocks.py` gives.

A *page* is the part of a block that belongs to one KV head of one layer: its keys, then its values.
"""

import math

import numpy as np

from edge_automata.runtime import inlined, inner
from edge_decode.model.cpu.layout import BLOCK_SIZE, Record
from edge_decode.model.cpu.linear import find_peak, multiply_tile, normalize, store_tile
from edge_decode.model.cpu.simd import (
    LANES,
    Pointer,
    exp,
    floats,
    ints,
    largest,
    load,
    maximum,
    prefetch,
    shift,
    splat,
    store,
    total,
)

_PREFETCH_BLOCKS = 2


@inner
def cache_token(layer: Record, index: int, run: Record, cache: Pointer, token: int) -> None:
    """Splits a token's projection into queries, and the keys and values that go to the KV cache."""
    size, group = run.head_size, run.heads // run.kv_heads
    position, table = ints(run.positions, 0)[token], _find_table(run, token)
    slot, qkv = position % BLOCK_SIZE, floats(run.product, token * layer.qkv.outputs)
    for head in range(run.heads + run.kv_heads):
        x = shift(qkv, head * size)
        norm = layer.query_norm if head < run.heads else layer.key_norm
        if norm.gain:
            normalize(norm, x, size, x)
        _apply_rope(layer, position, x)
    for head in range(run.kv_heads):
        queries = floats(run.queries, (head * run.tokens + token) * group * size)
        for at in range(0, group * size, LANES):
            store(queries, at, load(qkv, head * group * size + at))
        page = _find_page(run, table[position // BLOCK_SIZE], index, head)
        codes = shift(cache, page * 2 * BLOCK_SIZE * size)
        key = shift(qkv, (run.heads + head) * size)
        value = shift(key, run.kv_heads * size)
        key_scale = find_peak(key, size) / run.max_cached_code
        value_scale = find_peak(value, size) / run.max_cached_code
        scales = floats(run.cache_scales, page * 2 * BLOCK_SIZE + slot)
        # Masked values are multiplied by 0, so a NaN would reach the block's next sequence.
        scales[0], scales[BLOCK_SIZE] = key_scale, value_scale if value_scale < math.inf else 0.0
        factor = np.float32(1 / key_scale)
        for channel in range(size):
            codes[channel * BLOCK_SIZE + slot] = np.rint(key[channel] * factor)
        for at in range(0, size, LANES):
            place = (size + at) * BLOCK_SIZE + slot * LANES
            store(codes, place, load(value, at) * splat(1 / value_scale))


@inner
def attend(
    layer: Record, index: int, run: Record, cache: Pointer, task: int, scores: Pointer
) -> None:
    """Attends for one tile of queries that share a KV head. `scores` is the thread's scratch."""
    size, group, stride = run.head_size, run.heads // run.kv_heads, run.scratch_width
    head, tile = task // run.tiles, ints(run.tile_starts, task % run.tiles)
    positions, table = ints(run.positions, 0), _find_table(run, tile[0] // group)
    first = max(positions[tile[0] // group] + 1 - layer.window, 0) // BLOCK_SIZE
    stop = positions[(tile[1] - 1) // group] // BLOCK_SIZE + 1
    page_size, zero = 2 * BLOCK_SIZE * size, splat(0.0)

    queries = floats(run.queries, (head * run.tokens * group + tile[0]) * size)
    for block in range(first, stop):
        ahead = _find_page(run, table[min(block + _PREFETCH_BLOCKS, stop - 1)], index, head)
        prefetch(floats(run.cache_scales, 0), ahead * 2 * BLOCK_SIZE)
        prefetch(floats(run.cache_scales, BLOCK_SIZE), ahead * 2 * BLOCK_SIZE)
        page = _find_page(run, table[block], index, head)
        keys = shift(cache, page * page_size)
        sums, later = (zero, zero, zero, zero), shift(cache, ahead * page_size)
        sums = multiply_tile(queries, size, keys, BLOCK_SIZE, size, sums, later)
        factors = load(floats(run.cache_scales, 0), page * 2 * BLOCK_SIZE) * splat(layer.scale)
        store_tile(shift(scores, block * BLOCK_SIZE), stride, sums, factors)

    for row in range(tile[0], tile[1]):
        own, position = shift(scores, (row - tile[0]) * stride), positions[row // group]
        for at in range(first * BLOCK_SIZE, position + 1 - layer.window):
            own[at] = -math.inf
        for at in range(position + 1, stop * BLOCK_SIZE):
            own[at] = -math.inf
        factor = splat(1 / _exponentiate(own, first * BLOCK_SIZE, stop * BLOCK_SIZE))
        for block in range(first, stop):
            page = _find_page(run, table[block], index, head)
            scales = load(floats(run.cache_scales, BLOCK_SIZE), page * 2 * BLOCK_SIZE)
            store(own, block * BLOCK_SIZE, load(own, block * BLOCK_SIZE) * factor * scales)

    for at in range(0, size, LANES):
        sums = zero, zero, zero, zero
        for block in range(first, stop):
            page = _find_page(run, table[block], index, head)
            values = shift(cache, page * page_size + (size + at) * BLOCK_SIZE)
            weights = shift(scores, block * BLOCK_SIZE)
            sums = multiply_tile(weights, stride, values, LANES, BLOCK_SIZE, sums, values)
        for row in range(tile[0], tile[1]):
            query_head = row // group * run.heads + head * group + row % group
            store(floats(run.attended, query_head * size), at, sums[row - tile[0]])


@inlined
def _apply_rope(layer: Record, position: int, x: Pointer) -> None:
    pairs = layer.rotated_pairs
    cosines, sines = floats(layer.cosines, position * pairs), floats(layer.sines, position * pairs)
    for at in range(pairs):
        a, b = x[at], x[pairs + at]
        x[at], x[pairs + at] = a * cosines[at] - b * sines[at], b * cosines[at] + a * sines[at]


@inlined
def _exponentiate(scores: Pointer, start: int, stop: int) -> float:
    """Replaces scores by the numerators of their softmax, and returns the denominator."""
    most, sums = splat(-math.inf), splat(0.0)
    for at in range(start, stop, LANES):
        most = maximum(most, load(scores, at))
    most = splat(largest(most))
    for at in range(start, stop, LANES):
        weights = exp(load(scores, at) - most)
        store(scores, at, weights)
        sums = sums + weights
    denominator: float = total(sums)
    return denominator


@inlined
def _find_table(run: Record, token: int) -> Pointer:
    return ints(run.block_tables, ints(run.table_starts, 0)[token])


@inlined
def _find_page(run: Record, block: int, layer: int, head: int) -> int:
    page: int = (block * run.layers + layer) * run.kv_heads + head
    return page
