"""One forward pass of the decoder, as a list of tasks that any number of threads work through.

A layer has ten stages. A stage is cut into tasks that are independent of each other, and starts
when every earlier task is finished. Each thread claims the next task by its number, so one that is
slow, or comes late or never, only does fewer of them.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_automata.runtime import inlined, inner, kernel_without_gil
from edge_decode.model.cpu.attention import attend, cache_token
from edge_decode.model.cpu.layout import CLAIMED, FINISHED, HALTED, TILE_ROWS, Record
from edge_decode.model.cpu.linear import activate, multiply, normalize, quantize
from edge_decode.model.cpu.simd import (
    LANES,
    Pointer,
    floats,
    increment,
    ints,
    load,
    pause,
    read_count,
    shift,
    start_of,
    store,
)

_STAGES = 10
_NORM, _QKV, _CACHE, _ATTEND, _COLLECT, _OUT, _MLP_NORM, _GATE_UP, _ACTIVATE, _DOWN = range(_STAGES)
_PRODUCT_STAGES = 1 << _QKV | 1 << _OUT | 1 << _GATE_UP | 1 << _DOWN
_HEAD_STAGES = 2

_SPINS = 20_000
"""After so many looks at the count, the thread that is awaited may have lost its core to us."""


@kernel_without_gil
def run_tasks(
    layers: NDArray[Any],
    runs: NDArray[Any],
    cache: NDArray[Any],
    progress: NDArray[np.int64],
    thread: int,
) -> None:
    """Works on the pass `runs[0]`, and returns once all its tasks are finished."""
    run, counts = runs[0], start_of(progress)
    scratch = floats(run.scratch, thread * TILE_ROWS * run.scratch_width)
    task, first = increment(counts, CLAIMED), 0
    for step in range(run.layers * _STAGES + _HEAD_STAGES):
        index, stage = step // _STAGES, step % _STAGES
        layer = layers[index]
        # Once the KV cache is complete, only the tokens whose logits are wanted go on.
        is_narrowed = step > (run.layers - 1) * _STAGES + _ATTEND
        rows = run.logit_rows if is_narrowed else run.tokens
        linear = _get_linear(layer, stage)
        is_product = _PRODUCT_STAGES >> stage & 1
        count = run.kv_heads * run.tiles if stage == _ATTEND else rows
        if is_product and rows:
            count = run.product_tasks
        while task < first + count:
            _wait(counts, first)
            part = task - first
            if read_count(counts, HALTED):
                pass
            elif is_product:
                out = floats(run.logits if index == run.layers else run.product, 0)
                panels = linear.outputs // LANES
                for panel in range(panels * part // count, panels * (part + 1) // count):
                    multiply(linear, run, rows, panel, out)
            elif stage == _CACHE:
                cache_token(layer, index, run, start_of(cache), part)
            elif stage == _ATTEND:
                attend(layer, index, run, start_of(cache), part, scratch)
            else:
                token = ints(run.logit_tokens, 0)[part] if is_narrowed else part
                _make_input(layer, stage, run, token, part, scratch)
                quantize(linear, run, part, scratch, shift(scratch, 2 * run.scratch_width))
            increment(counts, FINISHED)
            task = increment(counts, CLAIMED)
        first += count
    _wait(counts, first)


@inner
def _make_input(layer: Record, stage: int, run: Record, token: int, row: int, out: Pointer) -> None:
    """Computes one token's input of the next linear layer. `row` is its row of the last product."""
    width = _get_linear(layer, stage).inputs
    if stage == _ACTIVATE:
        activate(floats(run.product, row * 2 * width), width, layer.is_gelu, out)
    elif stage == _COLLECT:
        for at in range(0, width, LANES):
            store(out, at, load(floats(run.attended, token * width), at))
    else:
        update, residual = floats(run.product, row * width), floats(run.residual, token * width)
        update_norm = layer.input_update_norm if stage == _NORM else layer.mlp_update_norm
        if update_norm.gain:
            normalize(update_norm, update, width, update)
        for at in range(0, width, LANES):
            store(residual, at, load(residual, at) + load(update, at))
        normalize(layer.input_norm if stage == _NORM else layer.mlp_norm, residual, width, out)


@inlined
def _get_linear(layer: Record, stage: int) -> Record:
    """Returns the linear layer that a stage multiplies by, or makes the input for."""
    if stage < _COLLECT:
        return layer.qkv
    return layer.out if stage < _MLP_NORM else layer.gate_up if stage < _ACTIVATE else layer.down


@inlined
def _wait(counts: Pointer, tasks: int) -> None:
    spins = 0
    while read_count(counts, FINISHED) < tasks:
        spins += 1
        if spins > _SPINS:
            pause()
