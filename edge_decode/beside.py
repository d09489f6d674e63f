"""One call on another thread, while a block runs.

An executor would not do. It takes no more work once the main thread has ended, and a program may
well start a thread that loads the model, and leave the rest to it.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from threading import Thread
from typing import TypeVar

T = TypeVar("T")


@contextmanager
def beside(call: Callable[[], T]) -> Iterator[Future[T]]:
    """The call has ended when the block is left. Its error is raised only by `result()`."""
    future: Future[T] = Future()

    def attempt() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    thread = Thread(target=attempt)
    thread.start()
    try:
        yield future
    finally:
        thread.join()
