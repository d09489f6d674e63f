"""The part of `edge-decode run` that needs the library: stdin to the engine to stdout."""

import json
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

import click

from edge_automata.sources import Source, is_source, read_source
from edge_decode import EdgeDecodeError, Engine, RequestError, Sampling
from edge_decode.bundle import Bundle
from edge_decode.interrupt import Interrupt
from edge_decode.request import Request


@dataclass(frozen=True)
class RunOptions:
    grammar: str | None
    system: str | None
    max_tokens: int
    temperature: float
    seed: int | None
    device: str
    threads: int | None
    trusted_key: Path | None


class Answerer:
    def __init__(self, bundle: Path, options: RunOptions) -> None:
        sampling = Sampling(options.temperature, options.seed)
        source = _source(Bundle.open(bundle), options.grammar)
        engine = Engine.load(
            bundle, options.device, options.threads, trusted_key=options.trusted_key
        )
        grammar = source.grammar(engine.vocabulary, precompute=False) if source else options.grammar
        shortest = engine._jobs.prepare(Request("", grammar, 1 << 30), Interrupt()).min_tokens
        self._trial_budget = min(options.max_tokens, shortest)
        self.answer = partial(
            engine.generate,
            grammar=grammar,
            max_tokens=options.max_tokens,
            sampling=sampling,
            system=options.system,
        )

    def answer_lines(self) -> None:
        # One short request first, so that whatever would fail on every line fails once.
        self.answer("Hello", max_tokens=self._trial_budget)
        for number, line in enumerate(_stdin(), start=1):
            try:
                prompt = _decode(line)
                if not prompt.strip():
                    continue
                if "\r" in prompt:
                    raise RequestError(
                        "the line holds a carriage return, so it may be several. "
                        "End lines with LF or CRLF"
                    )
                result = self.answer(prompt)
                record = _record(number, value=result.value, finish_reason=result.finish_reason)
            except EdgeDecodeError as error:
                record = _record(number, error=str(error))
            write_line(record)


def read_prompt() -> str:
    if _stdin().isatty():
        click.echo("Type the prompt, then Ctrl-D on a new line.", err=True)
    prompt = _decode(_stdin().read())
    if not prompt.strip():
        raise RequestError("there is no prompt. Give PROMPT, or text on stdin")
    return prompt


def write_line(text: str) -> None:
    """As bytes, so that the answer is UTF-8 in any locale."""
    sys.stdout.buffer.write(text.encode(errors="backslashreplace") + b"\n")
    sys.stdout.buffer.flush()


def _stdin() -> BinaryIO:
    if sys.stdin is None:
        raise RequestError("stdin is closed. Give PROMPT, or text on stdin")
    return sys.stdin.buffer


def _record(line: int, **fields: object) -> str:
    try:
        return json.dumps({"line": line, **fields}, ensure_ascii=False)
    except RecursionError:
        return _record(line, error="the answer nests too deeply to be written. Lower --max-tokens")


def _source(bundle: Bundle, grammar: str | None) -> Source | None:
    """None for a name, which the engine loads or reports."""
    is_file = grammar and grammar not in bundle.grammar_names() and is_source(grammar)
    return read_source(grammar) if grammar and is_file else None


def _decode(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n").strip("\r\n")
    except UnicodeDecodeError as error:
        raise RequestError(
            f"the input is not UTF-8 at byte {error.start + 1}. Convert it, with iconv for example"
        ) from error
