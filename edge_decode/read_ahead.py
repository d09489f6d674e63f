"""Keeps the scheduler's queue full from one thread, while results are taken in order."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from functools import partial
from typing import TypeVar

from edge_automata import EdgeDecodeError
from edge_decode.request import Request
from edge_decode.result import Result

_Value = TypeVar("_Value")
_Submit = Callable[[Request], Callable[[], Result]]

PendingResult = Callable[[], Result | EdgeDecodeError]
"""Waits for a queued request, and returns its result, or the error that `Engine.answer` raises."""

_BATCHES = 3
"""About so many batches are queued, so that passes stay full while one long answer is awaited."""


def read_ahead(
    requests: Iterable[Request | EdgeDecodeError],
    submit: _Submit,
    max_batch: int,
) -> Generator[PendingResult, None, None]:
    """Yields each request's pending result, once the requests after it have been submitted too.

    An error stands for a request that could not be made. A request with a deadline runs alone,
    since sharing passes would use its time up.
    """
    queued: deque[PendingResult] = deque()
    for request in requests:
        is_alone = isinstance(request, Request) and request.deadline is not None
        while is_alone and queued:
            yield queued.popleft()
        queued.append(_queue(request, submit))
        if is_alone or len(queued) > _BATCHES * (max_batch - 1):
            yield queued.popleft()
    while queued:
        yield queued.popleft()


def value_or_error(compute: Callable[[], _Value]) -> _Value | EdgeDecodeError:
    try:
        return compute()
    except EdgeDecodeError as error:
        return error


def _queue(request: Request | EdgeDecodeError, submit: _Submit) -> PendingResult:
    if not isinstance(request, Request):
        return partial(_identity, request)
    try:
        return partial(value_or_error, submit(request))
    except EdgeDecodeError as error:
        return partial(_identity, error)


def _identity(error: EdgeDecodeError) -> EdgeDecodeError:
    return error
