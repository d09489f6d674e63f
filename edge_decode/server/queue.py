"""The bounded request queue, and the worker threads that keep blocking work off the event loop."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event
from typing import TypeVar

from edge_decode.server.errors import ApiError

_T = TypeVar("_T")

_PREPARE_THREADS = 4
"""Enough that one slow compile delays nobody. They share the GIL, so more would gain nothing."""
_RETRY_SECONDS = 1


class _WorkerPool:
    """Runs blocking calls in their order of arrival, on a fixed number of threads.

    Calls wait on the event loop, not in the executor, so a cancelled one frees its memory at once.
    anyio's CapacityLimiter does this only from 4.17, which needs Python 3.11. Before that, it
    starts another thread while a cancelled call is still running.
    """

    def __init__(self, threads: int, name: str) -> None:
        self._free = asyncio.Semaphore(threads)
        self._executor = ThreadPoolExecutor(threads, name)

    async def run(self, work: Callable[[], _T]) -> _T:
        async with self._free:
            return await asyncio.get_running_loop().run_in_executor(self._executor, work)


class RequestQueue:
    """Admits up to `size` requests, and prepares several at once.

    Up to `max_batch` are decoded at a time, each on a thread, and share the model's passes.
    """

    def __init__(self, size: int, max_batch: int) -> None:
        self.length = 0
        self._size = size
        self._preparers = _WorkerPool(_PREPARE_THREADS, "prepare")
        self._decoder = _WorkerPool(max_batch, "model")

    @contextmanager
    def admit(self) -> Iterator[Event]:
        """Counts a request for the block. Yields an event that is set on exit, to stop its work."""
        if self.length >= self._size:
            message = f"the server's queue of {self._size} requests is full. Try again shortly"
            raise ApiError(message, None, "queue_full", 429, {"Retry-After": str(_RETRY_SECONDS)})
        cancel = Event()
        self.length += 1
        try:
            yield cancel
        finally:
            self.length -= 1
            cancel.set()

    async def prepare(self, work: Callable[[], _T]) -> _T:
        """Runs a call that does not need the model, such as a compile."""
        return await self._preparers.run(work)

    async def collect(self, items: Iterable[_T]) -> list[_T]:
        """Iterates over `items` on a decoding thread, and returns them all."""
        return await self._decoder.run(lambda: list(items))

    async def stream(self, items: Iterable[_T]) -> AsyncGenerator[_T, None]:
        """Iterates over `items` on a decoding thread, and yields each as soon as it is ready.

        The buffer is unbounded, so the model never waits for a slow client.
        """
        loop = asyncio.get_running_loop()
        ready: asyncio.Queue[_T | None] = asyncio.Queue()

        def produce() -> None:
            for item in items:
                loop.call_soon_threadsafe(ready.put_nowait, item)

        producer = asyncio.ensure_future(self._decoder.run(produce))
        producer.add_done_callback(lambda _: ready.put_nowait(None))
        try:
            while (item := await ready.get()) is not None:
                yield item
            await producer
        finally:
            producer.cancel()
