"""Runs one function on another thread while a `with` block runs.

`ThreadPoolExecutor` cannot be used, because it refuses work once the main thread has ended. A
program may start a thread that loads the model, and then let its main thread return.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from threading import Thread
from typing import TypeVar

T = TypeVar("T")


@contextmanager
def run_in_background(function: Callable[[], T]) -> Iterator[Future[T]]:
    """Yields the future of `function()`, and waits for the function at the end of the block.

    An exception in the function is raised only by `Future.result`.
    """
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    thread = Thread(target=run)
    thread.start()
    try:
        yield future
    finally:
        thread.join()
