"""A thread for calls that must all be made from the same thread.

A `ThreadPoolExecutor` would not do. It takes no more work once the main thread has ended, while a
program's other threads may still be answering, and in a forked child it waits for ever.
"""

import weakref
from collections.abc import Callable
from queue import SimpleQueue
from threading import Event, Thread

_Call = Callable[[], None]


class DedicatedThread:
    """Runs calls on one daemon thread, which ends when this object is freed."""

    def __init__(self, name: str) -> None:
        self._calls: SimpleQueue[_Call | None] = SimpleQueue()
        self._thread = Thread(target=_serve, args=(self._calls,), name=name, daemon=True)
        self._thread.start()
        weakref.finalize(self, self._calls.put, None).atexit = False

    def run(self, call: _Call) -> None:
        """Runs `call` on the thread, waits for it to end, and raises what it raised."""
        if not self._thread.is_alive():
            raise RuntimeError(
                "a forked process cannot use its parent's GPU. Load the model after the fork"
            )
        errors: list[BaseException] = []
        done = Event()

        def attempt() -> None:
            try:
                call()
            except BaseException as error:
                errors.append(error)
            done.set()

        self._calls.put(attempt)
        try:
            done.wait()
        finally:
            done.wait()  # after Ctrl-C too, since the call is writing to the caller's buffers
        if errors:
            raise errors.pop()  # popped, to avoid a reference cycle through its traceback


def _serve(calls: "SimpleQueue[_Call | None]") -> None:
    while call := calls.get():
        call()
        del call  # a reference held during the next wait would keep the call's owner alive
