"""Keeps the scheduler's queue full from one thread, while results are taken in order."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from functools import partial
from typing import NoReturn

from edge_automata import EdgeDecodeError
from edge_decode.request import Request
from edge_decode.result import Result

PendingResult = Callable[[], Result]
"""Waits for a queued request, and returns or raises what `Engine.answer` would."""

_BATCHES = 3
"""About so many batches are queued, so that passes stay full while one long answer is awaited."""


def read_ahead(
    requests: Iterable[Request | EdgeDecodeError],
    submit: Callable[[Request], PendingResult],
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
        try:
            queued.append(submit(request) if isinstance(request, Request) else _fail(request))
        except EdgeDecodeError as error:
            queued.append(partial(_fail, error))
        if is_alone or len(queued) > _BATCHES * (max_batch - 1):
            yield queued.popleft()
    while queued:
        yield queued.popleft()


def _fail(error: EdgeDecodeError) -> NoReturn:
    raise error
