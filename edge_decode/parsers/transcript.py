"""Translates a call's arguments to JSON, from a format that writes them in a syntax of its own.

Whatever reads JSON can then read them, and map its offsets back to the answer.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import accumulate
from typing import Any, NamedTuple

from edge_automata.runtime import (
    DOUBLE_QUOTES,
    JSON,
    ArgumentTypes,
    Quoting,
    Syntax,
    Types,
    read_type,
)
from edge_decode.parsers.pointers import Span, find_end_before, find_value_end

_WORD = re.compile(rb"[-+.\w]+")
_ESCAPE = re.compile(r"\\(.?)", re.DOTALL)
_UNESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
_LITERALS = {"True": "true", "False": "false", "None": "null"}


class Piece(NamedTuple):
    """Some JSON, and the bytes of the answer that it stands for."""

    json: bytes
    start: int
    end: int
    is_copy: bool = False
    """Whether it is those very bytes."""


@dataclass(frozen=True)
class Leaf:
    """How one value is written, in a syntax other than JSON."""

    json: str
    syntax: Syntax
    """With the spellings that this value has first, so that another is written like it."""
    types: Types | None = None
    member: Span | None = None
    """The value with its key, if it has one."""

    @property
    def quote(self) -> str:
        """What its span has at both ends."""
        has_quotes = self.json.startswith('"') and not self.syntax.padding
        return self.syntax.quotings[0].quote if has_quotes else ""

    @property
    def closer(self) -> str:
        """What must follow its span for the value to be finished."""
        return _get_closer(self.syntax)

    def write(self, value: Any) -> str | None:
        """Returns the text of another value for its span, or None if there can be none."""
        text, padding = self.syntax.write_value(value, self.types), self.syntax.padding
        return text and text.removeprefix(padding).removesuffix(padding)

    def read(self, data: bytes) -> bytes:
        """Translates any text that starts in its place, if that starts a string."""
        text = data
        if self.syntax.padding:  # a line break is as good as the whole closer here
            text = b"\n" + data.replace(b"\n", self.closer.encode(), 1)
        piece = _read_scalar(text, 0, self.syntax, self.types)
        return piece.json if piece and piece.json.startswith(b'"') else data


@dataclass(frozen=True)
class Transcript:
    pieces: tuple[Piece, ...]

    @classmethod
    def join(cls, parts: Iterable[tuple[int, Transcript]]) -> Transcript:
        """Joins the transcripts of an answer's parts, each given with the offset of its part."""
        return cls(
            tuple(
                piece._replace(start=piece.start + offset, end=piece.end + offset)
                for offset, part in parts
                for piece in part.pieces
            )
        )

    @cached_property
    def json(self) -> bytes:
        return b"".join(piece.json for piece in self.pieces)

    def locate(self, start: int, end: int) -> Span:
        """Returns the span in the answer of some whole lexemes of the JSON."""
        first, last = (bisect_right(self._offsets, at) - 1 for at in (start, end - 1))
        head, tail = self.pieces[first], self.pieces[last]
        return (
            head.start + (start - self._offsets[first]) * head.is_copy,
            tail.end - (self._offsets[last + 1] - end) * tail.is_copy,
        )

    def find_offset(self, offset: int) -> int:
        """Returns the offset in the JSON for one in the answer. Within a lexeme it is not exact."""
        for piece, at in zip(self.pieces, self._offsets, strict=False):
            if offset < piece.end:
                return at + max(offset - piece.start if piece.is_copy else offset > piece.start, 0)
        return len(self.json)

    @cached_property
    def _offsets(self) -> list[int]:
        return [0, *accumulate(len(piece.json) for piece in self.pieces)]


class Transcriber:
    """Reads the arguments at the start of `data`, which may be unfinished or go on after them."""

    def __init__(self, data: bytes, syntax: Syntax, types: ArgumentTypes | None) -> None:
        self._data, self._syntax, self._types = data, syntax, types
        self._pieces: list[Piece] = []
        self._at = 0
        self.leaves: dict[int, Leaf] = {}
        """By where they start. Those within JSON arrays and objects are not among them."""
        is_closed = self._read()
        self.transcript = Transcript(tuple(self._pieces))
        self.end = self._at if is_closed else len(data)

    def _read(self) -> bool:
        """Returns whether the arguments are finished."""
        syntax = self._syntax
        if not self._take(syntax.opening, "{"):
            return False
        self.leaves[0] = Leaf("{}", JSON)
        is_object = [True]
        while is_object:
            if self._take(*((syntax.closing, "}") if is_object[-1] else ("]", "]"))):
                is_object.pop()
                continue
            if self._pieces[-1].json not in (b"{", b"[") and not self._take(syntax.comma, ", "):
                return False
            start, name = self._at, None
            if is_object[-1] and (name := self._read_key()) is None:
                return False
            if syntax.nests and (self._take("{", "{") or self._take("[", "[")):
                is_object.append(self._pieces[-1].json == b"{")
            elif not self._read_value(name, start):
                return False
        return True

    def _take(self, text: str, as_json: str) -> bool:
        if found := self._at < len(self._data) and self._data.startswith(text.encode(), self._at):
            self._add(Piece(as_json.encode(), self._at, self._at + len(text)))
        return found

    def _add(self, piece: Piece) -> None:
        self._pieces.append(piece)
        self._at = piece.end

    def _read_key(self) -> str | None:
        before, after = self._syntax.before_key.encode(), self._syntax.after_key.encode()
        end = self._data.find(after, self._at)
        if end < 0 or not self._data.startswith(before, self._at):
            return None
        name = self._data[self._at + len(before) : end].decode(errors="replace")
        self._add(Piece(f"{DOUBLE_QUOTES.write(name)}: ".encode(), self._at, end + len(after)))
        return name

    def _read_value(self, name: str | None, member_start: int) -> bool:
        """Returns whether anything follows the value."""
        data, syntax = self._data, self._syntax
        types = self._types.get(name) if self._types else None
        if (piece := _read_scalar(data, self._at, syntax, types)) is None:
            return False
        self._add(piece)
        self._at += len(syntax.padding + syntax.after_value)
        if not piece.is_copy:
            own = _prefer_spellings(syntax, data[piece.start : piece.end])
            member = None if name is None else (member_start, self._at)
            self.leaves[piece.start] = Leaf(piece.json.decode(), own, types, member)
        return self._at < len(data)


def _read_scalar(data: bytes, at: int, syntax: Syntax, types: Types | None) -> Piece | None:
    """Reads a string, a number or a literal, or copies an array or object that is JSON."""
    if syntax.padding and data.startswith(syntax.padding.encode(), at):
        return _read_padded(data, at, _get_closer(syntax).encode(), types)
    for quoting in syntax.quotings:
        if data.startswith(quoting.quote.encode(), at):
            return _read_string(data, at, quoting)
    if word := _WORD.match(data, at):
        return Piece(_translate_word(word[0].decode()), *word.span())
    if data.startswith((b"[", b"{", b'"'), at):
        end = find_value_end(data, at)
        return Piece(data[at:end], at, end, is_copy=True)
    return None


def _read_string(data: bytes, at: int, quoting: Quoting) -> Piece:
    quote = quoting.quote.encode()
    start = at + len(quote)
    if quoting.escapes:
        end = next(_compile_content(quote).finditer(data, start)).end()
    else:
        end = find_end_before(data, start, quote)
    text, is_closed = data[start:end].decode(errors="ignore"), data.startswith(quote, end)
    if quoting is not DOUBLE_QUOTES:
        if quoting.escapes:
            text = _ESCAPE.sub(lambda match: _UNESCAPED.get(match[1], match[1]), text)
        text = DOUBLE_QUOTES.escape(text)
    as_json = f'"{text}"' if is_closed else f'"{text}'
    return Piece(as_json.encode(), at, end + len(quote) if is_closed else len(data))


def _read_padded(data: bytes, at: int, closer: bytes, types: Types | None) -> Piece:
    """Until a value is closed, its span has the padding too, so it cannot pass for a whole one."""
    end = find_end_before(data, at + 1, closer)
    text, is_closed = data[at + 1 : end].decode(errors="ignore"), data.startswith(closer, end)
    kind = read_type(text) if types is None else read_type(text, types)
    if kind in ("array", "object"):
        return Piece(data[at + 1 : end], at + 1, end, is_copy=True)
    if kind == "string" and (types is None or kind in types):
        as_json = ('"' + DOUBLE_QUOTES.escape(text) + '"' * is_closed).encode()
    else:
        as_json = _translate_word(text)
    return Piece(as_json, at + 1, end) if is_closed else Piece(as_json, at, len(data))


def _translate_word(word: str) -> bytes:
    """Translates a number or a literal, which may be unfinished."""
    begun = (it[: len(word)] for python, it in _LITERALS.items() if python.startswith(word))
    return next(begun, word).encode()


def _prefer_spellings(syntax: Syntax, written: bytes) -> Syntax:
    """Returns the syntax with the quotes or the kind of literal that a value has used first."""
    if written.startswith(b'"') and DOUBLE_QUOTES in syntax.quotings:
        return replace(syntax, quotings=syntax.quotings[::-1])
    is_json_literal = written.decode(errors="ignore") in JSON.literals
    return replace(syntax, literals=JSON.literals) if is_json_literal else syntax


def _get_closer(syntax: Syntax) -> str:
    return syntax.padding + syntax.after_value.rstrip()


@cache
def _compile_content(quote: bytes) -> re.Pattern[bytes]:
    return re.compile(rb"[^%b\\]*(?:\\.[^%b\\]*)*" % (quote, quote), re.DOTALL)
