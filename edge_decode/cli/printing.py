"""The part of `edge-decode run` between the streams: one answer, or one for each line."""

import json
import sys

import click

from edge_decode import AnswerError, EdgeDecodeError
from edge_decode.cli import records
from edge_decode.cli.answering import Answerer
from edge_decode.cli.lines import prompt_of, read_lines, write, write_line
from edge_decode.cli.records import Record
from edge_decode.cli.termination import Termination

CUT_SHORT = 3

_TOO_DEEP = "the answer nests too deeply to be written. Lower --max-tokens"


def print_answer(answerer: Answerer, prompt: str, *, as_json: bool, stream: bool) -> None:
    if stream:
        try:
            record = answerer.stream(prompt, write)
        except AnswerError:
            write_line("")
            raise
        write_line("")
    else:
        record = answerer.answer(prompt)
        write_line(_dumped(record) if as_json else record["text"])
    for warning in records.warnings(record):
        click.echo(f"Warning: {warning}", err=True)
    if record["finish_reason"] != "stop":
        sys.exit(CUT_SHORT)


def print_records(answerer: Answerer, termination: Termination, *, as_json: bool) -> None:
    answerer.rehearse()
    termination.obey()  # a library that was loading may have swallowed the exit
    for number, line in enumerate(read_lines(), start=1):
        with termination.deferred():
            try:
                if (prompt := prompt_of(line)).strip():
                    record = answerer.answer(prompt)
                    shown = record if as_json else records.brief(record)
                    write_line(_dumped({"line": number, **shown}))
            except EdgeDecodeError as error:
                write_line(_dumped({"line": number, "error": str(error)}))


def _dumped(record: Record) -> str:
    try:
        return json.dumps(record, ensure_ascii=False)
    except RecursionError:
        raise EdgeDecodeError(_TOO_DEEP) from None
