"""Choosing among the answers of a beam search by whether they pass their checks."""

from collections.abc import Callable
from dataclasses import replace

from edge_decode.errors import AnswerError, LengthError
from edge_decode.result import Result


def first_passing(written: Result, check: Callable[[Result], Result]) -> Result:
    """With the later ones that pass as its alternatives. If none does, raises the first's error.

    Nothing stands in for an answer that was cut short: the model meant that one.
    """
    passed: list[Result] = []
    errors: list[AnswerError] = []
    for each in (replace(written, alternatives=()), *written.alternatives):
        try:
            passed.append(check(each))
        except AnswerError as error:
            if isinstance(error, LengthError) and not passed:
                raise
            errors.append(error)
    if not passed:
        raise errors[0]
    return replace(passed[0], stats=written.stats, alternatives=tuple(passed[1:]))
