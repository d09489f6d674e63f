"""An explanation as `edge-decode explain` prints it."""

import codecs
from collections.abc import Iterator

import click

from edge_decode.scoring.explanation import Explanation, Step, Token


def record(explanation: Explanation) -> dict[str, object]:
    result = explanation.result
    return {
        "text": result.text,
        "finish_reason": result.finish_reason,
        "steered": result.steered,
        "tokens": [
            {
                **_fields(step.token),
                "allowed": step.allowed,
                "removed": step.removed,
                "forced": step.forced,
                "wanted": step.wanted and _fields(step.wanted),
            }
            for step in explanation.steps
        ],
    }


def report(explanation: Explanation) -> str:
    """In colour, and with no other control character than new lines."""
    result, steps = explanation.result, explanation.steps
    lines = ["".join(_answer(explanation)), "", *_table(steps), ""]
    if result.finish_reason == "length":
        where = ", ".join(pointer or "its end" for pointer in result.steered)
        lines.append(f"The budget cut the answer short at {_printable(where)}.")
    overruled = sum(step.wanted is not None for step in steps)
    return "\n".join([*lines, f"The model wanted another token at {overruled} of {len(steps)}."])


def _answer(explanation: Explanation) -> Iterator[str]:
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    left = len(explanation.result.text)  # the last token may run on into a stop string
    for step in explanation.steps:
        piece = decoder.decode(step.token.data)[:left]
        left -= len(piece)
        yield click.style("\n".join(map(_printable, piece.split("\n"))), _colour(step))


def _table(steps: list[Step]) -> Iterator[str]:
    width = max([len("token"), *(len(_quoted(step.token)) for step in steps)])
    yield f"{'token':{width}}  chance  allowed  removed  forced  wanted instead"
    for step in steps:
        token = click.style(f"{_quoted(step.token):{width}}", _colour(step))
        figures = f"{step.token.probability:6.1%}  {step.allowed:7,}  {step.removed:7.1%}"
        wanted = f"{_quoted(step.wanted)} {step.wanted.probability:.1%}" if step.wanted else ""
        yield f"{token}  {figures}  {'yes' if step.forced else '':6}  {wanted}".rstrip()


def _colour(step: Step) -> str:
    return "red" if step.wanted else "blue" if step.forced else "green"


def _fields(token: Token) -> dict[str, object]:
    return {"id": token.id, "text": _text(token), "probability": token.probability}


def _text(token: Token) -> str:
    """Part of a character is shown as its bytes."""
    return token.data.decode(errors="backslashreplace")


def _quoted(token: Token) -> str:
    return f"'{_printable(_text(token))}'"


def _printable(text: str) -> str:
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
