"""Prompts from stdin and answers to stdout, as UTF-8 in any locale."""

import os
import re
import sys
from collections.abc import Iterator
from typing import BinaryIO

import click

from edge_decode.errors import RequestError

MAX_LINE_BYTES = 1 << 20
"""Twice what a context of 128k tokens holds."""
MAX_PROMPT_BYTES = 8 << 20
"""Of all stdin, as one prompt."""

_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f\x7f]")
"""Without white space, and the escape that colours a log."""


def read_prompt() -> str:
    if _stdin().isatty():
        click.echo("Type the prompt, then Ctrl-D on a new line.", err=True)
    prompt = _decoded(_stdin().read(MAX_PROMPT_BYTES + 1), MAX_PROMPT_BYTES)
    if not prompt.strip():
        raise RequestError("there is no prompt. Give PROMPT, or text on stdin")
    return prompt


def read_lines() -> Iterator[bytes]:
    """Of an oversized line only the start, at once: its end may be long in coming."""
    stdin, is_start = _stdin(), True
    while piece := stdin.readline(MAX_LINE_BYTES + 1):
        if is_start:
            yield piece
        is_start = piece.endswith(b"\n")


def prompt_of(line: bytes) -> str:
    prompt = _decoded(line, MAX_LINE_BYTES)
    if "\r" in prompt and prompt.strip():
        raise RequestError(
            "the line holds a carriage return, so it may be several. End lines with LF or CRLF"
        )
    return prompt


def write(text: str) -> None:
    stdout, data = _stdout(), text.encode(errors="backslashreplace")
    while data:  # under PYTHONUNBUFFERED a signal can cut one write short
        data = data[stdout.write(data) :]
    stdout.flush()


def write_line(text: str) -> None:
    write(text + "\n")


def has_colour() -> bool:
    return _stdout().isatty() and not os.environ.get("NO_COLOR")


def _stdout() -> BinaryIO:
    if sys.stdout is None:
        raise RequestError("stdout is closed, so the answer would be lost. Redirect it to a file")
    return sys.stdout.buffer


def _stdin() -> BinaryIO:
    if sys.stdin is None:
        raise RequestError("stdin is closed. Give PROMPT, or text on stdin")
    return sys.stdin.buffer


def _decoded(data: bytes, limit: int) -> str:
    if len(data) > limit:
        raise RequestError(f"the input is over {limit >> 20} MiB, which no context holds. Split it")
    try:
        text = data.decode("utf-8-sig").replace("\r\n", "\n").strip("\r\n")
    except UnicodeDecodeError as error:
        byte = len(data) - len(error.object) + error.start + 1  # a BOM counts too
        raise RequestError(
            f"the input is not UTF-8 at byte {byte}. Convert it, with iconv for example"
        ) from error
    # UTF-16 is often valid UTF-8 too: every other byte is NUL, or for some scripts a control.
    if "\0" in text or 3 * _CONTROLS.subn("", text)[1] > len(text.strip()) + 1:
        code = ord(min(_CONTROLS.findall(text)))
        raise RequestError(
            f"the input is not text: it holds the control character U+{code:04X}. If it is "
            "UTF-16, convert it to UTF-8, with iconv for example"
        )
    return text
