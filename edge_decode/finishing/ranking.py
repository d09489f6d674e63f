"""Choosing among the answers of a beam search by whether they pass their checks."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from edge_decode.errors import AnswerError, LengthError
from edge_decode.result import Result


def first_passing(written: Result, check: Callable[[Result], Result]) -> Result:
    """With the later ones that pass as its alternatives. If none does, raises the first's error.

    Nothing stands in for a best answer that was cut short: the model meant that one.
    """
    others = _passing(written.alternatives, check)
    try:
        best = check(replace(written, alternatives=()))
    except AnswerError as error:
        if isinstance(error, LengthError) or (runner_up := next(others, None)) is None:
            raise
        best = replace(runner_up, stats=written.stats)
    return replace(best, alternatives=tuple(others))


def _passing(results: Iterable[Result], check: Callable[[Result], Result]) -> Iterator[Result]:
    for result in results:
        with suppress(AnswerError):
            yield check(result)
