"""`edge-decode explain`, which shows what the grammar's token mask did to one answer."""

from __future__ import annotations

import codecs
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edge_decode.cli.options import UNCHECKED_PATH, RequestOptions, json_option, request_options
from edge_decode.cli.reports import print_json

if TYPE_CHECKING:
    from edge_decode.scoring.explain import ExplainedStep, Explanation, ScoredToken


@click.command("explain", short_help="Show how the grammar changed one answer, token by token.")
@click.argument("bundle", type=UNCHECKED_PATH)
@click.argument("prompt", required=False)
@request_options
@json_option
def explain_command(
    bundle: Path, prompt: str | None, options: RequestOptions, as_json: bool
) -> None:
    """Answer PROMPT, or stdin, as `run` does, and show what the grammar allowed at each token."""
    from edge_decode.cli.loader import load_request
    from edge_decode.cli.stdio import has_colour, read_prompt, write_line

    loaded = load_request(bundle, options)
    request = replace(loaded.request, prompt=read_prompt() if prompt is None else prompt)
    explanation = loaded.engine.explain(request)
    if as_json:
        print_json(_record_explanation(explanation))
    else:
        text = _format_explanation(explanation)
        write_line(text if has_colour() else click.unstyle(text))


def _record_explanation(explanation: Explanation) -> dict[str, object]:
    result = explanation.result
    return {
        "text": result.text,
        "finish_reason": result.finish_reason,
        "steered": result.steered,
        "tokens": [
            {
                **_record_token(step.token),
                "allowed": step.allowed,
                "removed": step.removed,
                "forced": step.forced,
                "wanted": step.wanted and _record_token(step.wanted),
            }
            for step in explanation.steps
        ],
    }


def _record_token(token: ScoredToken) -> dict[str, object]:
    return {"id": token.id, "text": _decode(token), "probability": token.probability}


def _format_explanation(explanation: Explanation) -> str:
    """Returns the answer and a table of its tokens, in colour, with control characters escaped."""
    result, steps = explanation.result, explanation.steps
    lines = ["".join(_format_answer(explanation)), "", *_format_table(steps), ""]
    if result.finish_reason == "length":
        where = ", ".join(pointer or "its end" for pointer in result.steered)
        lines.append(f"The budget cut the answer short at {_escape(where)}.")
    overridden = sum(step.wanted is not None for step in steps)
    return "\n".join([*lines, f"The model wanted another token at {overridden} of {len(steps)}."])


def _format_answer(explanation: Explanation) -> Iterator[str]:
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    remaining = len(explanation.result.text)  # the last token may run on into a stop string
    for step in explanation.steps:
        piece = decoder.decode(step.token.data)[:remaining]
        remaining -= len(piece)
        yield click.style("\n".join(map(_escape, piece.split("\n"))), _get_colour(step))


def _format_table(steps: list[ExplainedStep]) -> Iterator[str]:
    width = max([len("token"), *(len(_quote(step.token)) for step in steps)])
    yield f"{'token':{width}}  chance  allowed  removed  forced  wanted instead"
    for step in steps:
        token = click.style(f"{_quote(step.token):{width}}", _get_colour(step))
        figures = f"{step.token.probability:6.1%}  {step.allowed:7,}  {step.removed:7.1%}"
        wanted = f"{_quote(step.wanted)} {step.wanted.probability:.1%}" if step.wanted else ""
        yield f"{token}  {figures}  {'yes' if step.forced else '':6}  {wanted}".rstrip()


def _get_colour(step: ExplainedStep) -> str:
    return "red" if step.wanted else "blue" if step.forced else "green"


def _decode(token: ScoredToken) -> str:
    """Returns a token's text. An incomplete character is shown as its bytes."""
    return token.data.decode(errors="backslashreplace")


def _quote(token: ScoredToken) -> str:
    return f"'{_escape(_decode(token))}'"


def _escape(text: str) -> str:
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
