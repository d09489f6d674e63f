"""The paged KV cache: blocks of 16 positions, which sequences with a common prefix share."""

import heapq
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_decode.model.backends.base import KVCache, allocate_zeros
from edge_decode.model.cpu.layout import BLOCK_SIZE
from edge_decode.model.cpu.linear import MIN_PEAK
from edge_decode.model.cpu.simd import LANES

_MAX_CODES = {"int16": 1 << 14, "int8": 127}
"""By the type of a code. With a power of two, `read` and then `write` change no bit."""


def count_blocks(positions: int) -> int:
    return -(-positions // BLOCK_SIZE)


class BlockPool:
    """All the blocks. A block takes memory only once it has been used, and the lowest go first."""

    def __init__(self, blocks: int, layers: int, kv_heads: int, head_size: int, dtype: str) -> None:
        pages = (blocks, layers, kv_heads, 2)
        self.codes = allocate_zeros((*pages, BLOCK_SIZE * head_size), dtype, huge=True)
        """Keys are [head size, positions], and values [head size / 16, positions, 16]."""
        self.scales = allocate_zeros((*pages, BLOCK_SIZE), np.float32, huge=True)
        """What the codes of each position's key, and of its value, are multiplied by."""
        self.max_code = _MAX_CODES[dtype]
        self.users = [0] * blocks
        """How many tables hold each block."""
        self._free = list(range(blocks))  # a heap

    @property
    def free_blocks(self) -> int:
        return len(self._free)

    def allocate(self) -> int:
        block = heapq.heappop(self._free)
        self.users[block] = 1
        return block

    def release(self, blocks: Iterable[int]) -> None:
        for block in blocks:
            self.users[block] -= 1
            if not self.users[block]:
                heapq.heappush(self._free, block)


class BlockTable:
    """The blocks of one sequence, in order. Call `trim(0)` before dropping it."""

    def __init__(self, pool: BlockPool) -> None:
        self.blocks: list[int] = []
        self._pool = pool

    def fork(self) -> "BlockTable":
        """Returns a table of the same blocks. Whichever of the two writes to a block copies it."""
        other = BlockTable(self._pool)
        for block in self.blocks:
            self._pool.users[block] += 1
        other.blocks = self.blocks.copy()
        return other

    def trim(self, length: int) -> None:
        kept = count_blocks(length)
        self.blocks, dropped = self.blocks[:kept], self.blocks[kept:]
        self._pool.release(dropped)

    def reserve(self, start: int, stop: int) -> None:
        """Drops the positions from `start` on, and makes those up to `stop` writable."""
        pool = self._pool
        self.trim(start)
        if start % BLOCK_SIZE and pool.users[shared := self.blocks[-1]] > 1:
            own = pool.allocate()
            pool.codes[own], pool.scales[own] = pool.codes[shared], pool.scales[shared]
            self.blocks[-1] = own
            pool.release([shared])
        while len(self.blocks) < count_blocks(stop):
            self.blocks.append(pool.allocate())

    def read(self, start: int, stop: int) -> KVCache:
        _, layers, heads, _, size = self._pool.codes.shape
        rows = np.empty((2 * layers, heads, stop - start, size // BLOCK_SIZE), np.float32)
        for place, codes, scales in self._locate(start, stop):
            rows[place] = codes.reshape(rows[place].shape) * scales[..., None]
        return rows

    def write(self, start: int, rows: KVCache) -> None:
        stop = start + rows.shape[-2]
        self.reserve(start, stop)
        for place, codes, scales in self._locate(start, stop):
            scales[...] = np.abs(rows[place]).max(-1, initial=MIN_PEAK) / self._pool.max_code
            codes[...] = np.rint(rows[place] / scales[..., None]).reshape(codes.shape)

    def _locate(self, start: int, stop: int) -> Iterator[tuple[Any, NDArray[Any], NDArray[Any]]]:
        """Yields the keys, then the values, of each block: an index into the result of `read`, and
        views of the codes and the scales, each [layers, KV heads, positions, ...]."""
        for index in range(start // BLOCK_SIZE, count_blocks(stop)):
            block, base = self.blocks[index], index * BLOCK_SIZE
            first, last = max(start, base), min(stop, base + BLOCK_SIZE)
            codes, scales = self._pool.codes[block], self._pool.scales[block]
            keys = codes[:, :, 0].reshape(*codes.shape[:2], -1, BLOCK_SIZE)
            values = codes[:, :, 1].reshape(*codes.shape[:2], -1, BLOCK_SIZE, LANES)
            for side, view in enumerate((keys, values)):
                place, slots = (
                    np.s_[side::2, :, first - start : last - start],
                    np.s_[first - base : last - base],
                )
                yield place, view.swapaxes(2, 3)[:, :, slots], scales[:, :, side, slots]
