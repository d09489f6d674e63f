"""The backend that runs the kernels: it lays each pass out in memory, and wakes the threads."""

import os
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from queue import SimpleQueue
from threading import Thread
from typing import NamedTuple

import numpy as np

from edge_automata.runtime import compile_entry_point
from edge_decode.model.backends.base import MAX_CHUNK_TOKENS, Logits, TokenArray, allocate_zeros
from edge_decode.model.cpu.decoder import run_tasks
from edge_decode.model.cpu.graph import PackedDecoder
from edge_decode.model.cpu.kv_blocks import BlockPool, BlockTable, count_blocks
from edge_decode.model.cpu.layout import BLOCK_SIZE, HALTED, LAYER, PASS, PROGRESS_SIZE, TILE_ROWS

_Job = Callable[[int], None]

_TASKS_PER_THREAD = 2
"""For a matrix product. With fewer, threads wait for the slowest; with more, prefetches miss."""
_CONTEXTS = 2
"""The KV cache has room for so many full contexts, for all sequences together."""


class Segment(NamedTuple):
    """One sequence's new tokens in a forward pass. The fields are those of `Backend.forward`."""

    table: BlockTable
    tokens: Sequence[int]
    past: int
    positions: Sequence[int]


class _Row(NamedTuple):
    token: int
    position: int
    table_start: int
    wants_logits: bool


def compile_kernel(cache_type: str) -> Callable[..., None]:
    """Compiles the forward pass for a type of KV cache, or loads it from the kernel cache."""
    arrays = (np.zeros(1, LAYER), np.zeros(1, PASS), np.zeros((1,) * 5, cache_type))
    return compile_entry_point(run_tasks, (*arrays, np.zeros(1, np.int64), 0))


class KernelBackend:
    """Runs a `PackedDecoder`. `forward` has a sequence of its own; `forward_batch` takes any."""

    def __init__(self, decoder: PackedDecoder, context: int, threads: int, cache_type: str) -> None:
        shape = len(decoder.layers) - 1, decoder.kv_heads, decoder.head_size
        blocks = _CONTEXTS * (count_blocks(context) + 1)
        self.pool = BlockPool(blocks, *shape, cache_type)
        self.kv_cache = BlockTable(self.pool)
        self._decoder, self._context, self._threads = decoder, context, threads
        self._halted = False
        self._progress = np.zeros(PROGRESS_SIZE, np.int64)  # of the latest pass
        self._run = np.zeros(1, PASS)
        self._allocate_buffers(context)
        self._run_tasks = compile_kernel(cache_type)  # now, and not within a request's deadline
        self._workers = _Workers(threads)

    @property
    def halted(self) -> bool:
        return self._halted

    @halted.setter
    def halted(self, halted: bool) -> None:
        self._halted = halted
        self._progress[HALTED] |= halted

    def forward(self, tokens: TokenArray, past: int, positions: Sequence[int], out: Logits) -> None:
        self.kv_cache.reserve(past, past + len(tokens))
        self.forward_batch([Segment(self.kv_cache, tokens.tolist(), past, positions)], out)

    def forward_batch(self, segments: Sequence[Segment], out: Logits) -> None:
        """Writes the logits of all segments, in order, to `out`. Their blocks must be reserved."""
        rows: list[_Row] = []
        blocks: list[int] = []
        for table, tokens, past, positions in segments:
            if past + len(tokens) > min(BLOCK_SIZE * len(table.blocks), self._context):
                raise ValueError("a segment has no blocks for its tokens")  # kernels do not check
            wanted = set(positions)
            rows += (_Row(it, past + at, len(blocks), at in wanted) for at, it in enumerate(tokens))
            blocks += table.blocks
        for start in range(0, len(rows), MAX_CHUNK_TOKENS):
            out = out[self._run_chunk(rows[start : start + MAX_CHUNK_TOKENS], blocks, out) :]

    def _run_chunk(self, rows: list[_Row], blocks: list[int], out: Logits) -> int:
        """Runs the rows, and returns how many rows of `out` it has filled."""
        decoder, run = self._decoder, self._run.copy()  # a thread that comes late still reads it
        tokens, positions, table_starts, wants_logits = zip(*rows, strict=True)
        group, tiles = decoder.heads // decoder.kv_heads, [0]
        for _, sequence in groupby(table_starts):
            end = tiles[-1] + group * len(list(sequence))
            tiles += [*range(tiles[-1] + TILE_ROWS, end, TILE_ROWS), end]
        logit_tokens = [row for row, is_wanted in enumerate(wants_logits) if is_wanted]
        shape = len(logit_tokens), decoder.layers[-1]["qkv"]["outputs"]
        logits = out[: shape[0]] if shape[1] == out.shape[1] else np.empty(shape, np.float32)
        lists = {"positions": positions, "table_starts": table_starts, "block_tables": blocks}
        lists |= {"tile_starts": tiles, "logit_tokens": logit_tokens}
        arrays = {name: np.array(values, np.int32) for name, values in lists.items()}
        for name, array in (*arrays.items(), ("logits", logits)):
            run[name] = array.ctypes.data
        run["tokens"], run["tiles"], run["logit_rows"] = len(rows), len(tiles) - 1, shape[0]
        embeddings = decoder.embed(list(tokens)).ravel()
        self._buffers["product"][: len(embeddings)] = embeddings
        self._buffers["residual"][: len(embeddings)] = 0

        self._progress = progress = np.zeros(PROGRESS_SIZE, np.int64)
        progress[HALTED] |= self._halted
        job = partial(self._run_tasks, decoder.layers, run, self.pool.codes, progress)
        self._share(job)
        if progress[HALTED]:
            raise RuntimeError("the forward pass was halted")
        if shape[1] != out.shape[1]:
            out[: shape[0]] = logits[:, : out.shape[1]]
        return len(logit_tokens)

    def _share(self, job: _Job) -> None:
        """Runs a job on every thread, and returns when the pass is complete."""
        if self._workers.process != os.getpid():
            self._workers = _Workers(self._threads)
        try:
            self._workers.start(job)
            job(0)
        except BaseException:  # Ctrl-C, perhaps before this thread joined the others
            self._progress[HALTED] = 1
            job(0)
            raise

    def _allocate_buffers(self, context: int) -> None:
        decoder, run = self._decoder, self._run
        linears = [decoder.layers[name][:-1] for name in ("qkv", "out", "gate_up", "down")]
        inputs = max(int(linear["inputs"].max()) for linear in linears)
        outputs = max(int(linear["outputs"].max()) for linear in linears)
        attended = decoder.heads * decoder.head_size
        # The rotation of an input takes two rows of the scratch, each with a tile to spare.
        run["scratch_width"] = width = max(count_blocks(context) * BLOCK_SIZE, inputs, 512) + 16
        widths = {"residual": decoder.hidden_size, "codes": inputs // 4, "peaks": 1}
        widths |= {"product": outputs, "queries": attended, "attended": attended}
        sizes = {name: (MAX_CHUNK_TOKENS + TILE_ROWS) * each for name, each in widths.items()}
        sizes["scratch"] = self._threads * TILE_ROWS * width
        self._buffers = {name: allocate_zeros((size,), np.float32) for name, size in sizes.items()}
        for name, array in (*self._buffers.items(), ("cache_scales", self.pool.scales)):
            run[name] = array.ctypes.data
        run["heads"], run["kv_heads"] = decoder.heads, decoder.kv_heads
        run["head_size"], run["layers"] = decoder.head_size, len(decoder.layers) - 1
        run["product_tasks"] = _TASKS_PER_THREAD * self._threads
        run["max_cached_code"] = self.pool.max_code


class _Workers:
    """The threads beside the caller's. They sleep between passes, and end when this is freed."""

    def __init__(self, threads: int) -> None:
        self.process = os.getpid()
        self._queues: list[SimpleQueue[_Job | None]] = [SimpleQueue() for _ in range(1, threads)]
        for number, queue in enumerate(self._queues, 1):
            Thread(target=_work, args=(queue, number), name="edge-decode", daemon=True).start()
            weakref.finalize(self, queue.put, None).atexit = False

    def start(self, job: _Job) -> None:
        for queue in self._queues:
            queue.put(job)


def _work(jobs: "SimpleQueue[_Job | None]", number: int) -> None:
    while job := jobs.get():
        job(number)
        del job  # a reference held during the next wait would keep the KV cache alive
