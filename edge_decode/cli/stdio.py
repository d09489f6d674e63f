"""Reads prompts from stdin and writes answers to stdout, as UTF-8 in any locale."""

import os
import re
import sys
from collections.abc import Iterator
from io import BufferedIOBase, BytesIO
from typing import BinaryIO, cast

import click

from edge_decode.errors import RequestError

MAX_LINE_BYTES = 1 << 20
"""The longest line under --jsonl: twice the text that a context of 128k tokens holds."""
MAX_PROMPT_BYTES = 8 << 20
"""The longest prompt, when all of stdin is one prompt."""

_CHUNK_BYTES = 1 << 16
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f]")
"""Control characters, without tabs and line breaks."""
_BINARY_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f\x7f]")
"""Those that suggest binary data. ESC starts ANSI colours, and C1 occurs in mis-decoded text."""


def read_prompt() -> str:
    """Returns all of stdin as one prompt."""
    if _get_stdin().isatty():
        click.echo("Type the prompt, then Ctrl-D on a new line.", err=True)
    prompt = _decode(_get_stdin().read(MAX_PROMPT_BYTES + 1), MAX_PROMPT_BYTES)
    if not prompt.strip():
        raise RequestError("there is no prompt. Give PROMPT, or text on stdin")
    return prompt


def read_line_groups() -> Iterator[list[bytes]]:
    """Yields the lines of stdin, in groups that have arrived together. It never waits for more.

    An oversized line is cut, and yielded before its end arrives.
    """
    stdin, begun, is_skipping = cast(BufferedIOBase, _get_stdin()), bytearray(), False
    while chunk := stdin.read1(_CHUNK_BYTES):
        lines = []
        for piece in BytesIO(chunk):
            if not is_skipping:
                begun += piece
                if piece.endswith(b"\n") or len(begun) > MAX_LINE_BYTES:
                    lines.append(bytes(begun[: MAX_LINE_BYTES + 1]))
                    begun.clear()
            is_skipping = not (begun or piece.endswith(b"\n"))
        yield lines
    if begun:
        yield [bytes(begun)]


def decode_line(line: bytes) -> str:
    """Returns the prompt in a line of stdin. Raises RequestError if it is not text."""
    prompt = _decode(line, MAX_LINE_BYTES)
    if "\r" in prompt and prompt.strip():
        raise RequestError(
            "the line holds a carriage return, so it may be several. End lines with LF or CRLF"
        )
    return prompt


def is_blank(line: bytes) -> bool:
    try:
        return not decode_line(line).strip()
    except RequestError:
        return False


def write(text: str) -> None:
    stdout, data = _get_stdout(), text.encode(errors="backslashreplace")
    while data:  # under PYTHONUNBUFFERED a signal can cut one write short
        data = data[stdout.write(data) :]
    stdout.flush()


def write_line(text: str) -> None:
    write(text + "\n")


def has_colour() -> bool:
    return _get_stdout().isatty() and not os.environ.get("NO_COLOR")


def _get_stdout() -> BinaryIO:
    if sys.stdout is None:
        raise RequestError("stdout is closed, so the answer would be lost. Redirect it to a file")
    return sys.stdout.buffer


def _get_stdin() -> BinaryIO:
    if sys.stdin is None:
        raise RequestError("stdin is closed. Give PROMPT, or text on stdin")
    return sys.stdin.buffer


def _decode(data: bytes, limit: int) -> str:
    if len(data) > limit:
        raise RequestError(f"the input is over {limit >> 20} MiB, too long for a prompt. Split it")
    try:
        text = data.decode("utf-8-sig").replace("\r\n", "\n").strip("\r\n")
    except UnicodeDecodeError as error:
        byte = len(data) - len(error.object) + error.start + 1  # a BOM counts too
        raise RequestError(
            f"the input is not UTF-8 at byte {byte}. Convert it, with iconv for example"
        ) from error
    if not _is_text(text):
        code = ord(min(_CONTROLS.findall(text)))
        raise RequestError(
            f"the input is not text: it holds the control character U+{code:04X}. If it is "
            "UTF-16, convert it to UTF-8, with iconv for example"
        )
    return text


def _is_text(text: str) -> bool:
    rest, controls = _CONTROLS.subn("", text)
    if "\0" in text or (controls and not rest.strip()):
        return False
    # UTF-16 is often valid UTF-8 too: every other byte is NUL, or for some scripts a control.
    return 3 * _BINARY_CONTROLS.subn("", text)[1] <= len(text.strip()) + 1
