"""The requests in hand, and the threads that work for them while the event loop stays free."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event
from typing import TypeVar

from edge_decode.server.errors import ApiError

_Value = TypeVar("_Value")

_PREPARERS = 4
"""Enough that a slow compile holds nobody up. They share the GIL, so more would gain nothing."""
_RETRY_SECONDS = 1


class _Lane:
    """First come, first served. Waiting happens on the loop, where leaving frees all at once."""

    def __init__(self, threads: int, name: str) -> None:
        self._free = asyncio.Semaphore(threads)
        self._threads = ThreadPoolExecutor(threads, name)

    async def run(self, work: Callable[[], _Value]) -> _Value:
        async with self._free:
            return await asyncio.get_running_loop().run_in_executor(self._threads, work)


class Queue:
    """The model writes one request's answers at a time, so that its cache stays that request's."""

    def __init__(self, size: int) -> None:
        self.length = 0
        self._size = size
        self.prepare = _Lane(_PREPARERS, "prepare").run
        self._model = _Lane(1, "model")

    @contextmanager
    def place(self) -> Iterator[Event]:
        """Yields an event that is set when the place is given up, to cancel the request's work."""
        if self.length >= self._size:
            message = f"the server has {self._size} requests in hand. Try again shortly"
            raise ApiError(message, None, "queue_full", 429, {"Retry-After": str(_RETRY_SECONDS)})
        left = Event()
        self.length += 1
        try:
            yield left
        finally:
            self.length -= 1
            left.set()

    async def write(self, items: Iterable[_Value]) -> list[_Value]:
        """Runs through `items` in one turn at the model."""
        return await self._model.run(lambda: list(items))

    async def stream(self, items: Iterable[_Value]) -> AsyncGenerator[_Value, None]:
        """As `write`, item by item. The model never waits for the reader."""
        loop = asyncio.get_running_loop()
        ready: asyncio.Queue[_Value | None] = asyncio.Queue()

        def hand_over() -> None:
            for item in items:
                loop.call_soon_threadsafe(ready.put_nowait, item)

        writing = asyncio.ensure_future(self._model.run(hand_over))
        writing.add_done_callback(lambda _: ready.put_nowait(None))
        try:
            while (item := await ready.get()) is not None:
                yield item
            await writing
        finally:
            writing.cancel()
