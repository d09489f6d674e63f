"""Locates the values in a JSON text, which may be unfinished, by byte offset and JSON pointer."""

import json
import re

from edge_automata.runtime import join_pointer

Span = tuple[int, int]
"""A start and an end, in bytes."""

# The last string of an unfinished text has no closing quote.
_LEXEME = re.compile(
    rb'"[^"\\]*(?:\\.[^"\\]*)*(?P<closed>")?|-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?|true|false|null|\S'
)


def find_pointer(document: bytes, offset: int) -> str:
    """Returns the JSON pointer of the innermost value that was still open after `offset` bytes."""
    path: list[str | int | None] = []  # None: in an object, before the end of a key
    in_member = True  # whether the last step of the path is still being written
    for match in _LEXEME.finditer(document):
        lexeme = match[0]
        if match.start() >= offset:
            in_member &= lexeme != b"]" or not document[: match.start()].rstrip().endswith(b"[")
            break
        in_member = True
        if lexeme in (b"{", b"["):
            path.append(None if lexeme == b"{" else 0)
        elif lexeme in (b"}", b"]"):
            path.pop()
            in_member = False
        elif lexeme == b",":
            path[-1] = path[-1] + 1 if isinstance(path[-1], int) else None
        elif path and path[-1] is None:
            path[-1] = json.loads(lexeme) if match["closed"] and match.end() <= offset else None
        elif lexeme != b":":
            # A number is open until something follows it, and a string until its closing quote.
            is_open = not match["closed"] if lexeme.startswith(b'"') else lexeme[-1:].isdigit()
            in_member = offset < match.end() + is_open
    return _format_pointer(path if in_member and None not in path else path[:-1])


def find_leaves(document: bytes) -> dict[str, Span]:
    """Returns the span of each scalar, with its quotes, and of each empty array or object."""
    spans = {}
    path: list[str | int | None] = []
    opened_at = None  # where the bracket is, if that was the last lexeme
    for match in _LEXEME.finditer(document):
        lexeme = match[0]
        if lexeme in (b"{", b"["):
            path.append(None if lexeme == b"{" else 0)
        elif lexeme in (b"}", b"]"):
            path.pop()
            if opened_at is not None:
                spans[_format_pointer(path)] = (opened_at, match.end())
        elif lexeme == b",":
            path[-1] = path[-1] + 1 if isinstance(path[-1], int) else None
        elif path and path[-1] is None:
            path[-1] = json.loads(lexeme) if match["closed"] else None
        elif lexeme != b":":
            spans[_format_pointer(path)] = match.span()
        opened_at = match.start() if lexeme in (b"{", b"[") else None
    return spans


def find_array_items(document: bytes) -> list[tuple[list[Span], int | None]]:
    """Returns each array's finished items, and where its open item starts if it is not closed."""
    arrays: list[tuple[list[Span], int | None]] = []
    path: list[tuple[list[Span], int] | None] = []  # None for an object
    for match in _LEXEME.finditer(document):
        lexeme, inner = match[0], path[-1] if path else None
        if inner and lexeme in (b",", b"]"):
            text = document[inner[1] : match.start()]
            inner[0].append((match.start() - len(text.lstrip()), inner[1] + len(text.rstrip())))
            path[-1] = inner[0], match.end()
        if lexeme in (b"{", b"["):
            path.append(None if lexeme == b"{" else ([], match.end()))
        elif lexeme in (b"}", b"]") and path and (closed := path.pop()):
            arrays.append((closed[0], None))
    return arrays + [each for each in path if each]


def find_value_end(data: bytes, start: int) -> int:
    """Returns where the JSON value at `start` ends, or the end of `data` if it is unfinished."""
    depth = 0
    for match in _LEXEME.finditer(data, start):
        lexeme = match[0]
        depth += (lexeme in (b"{", b"[")) - (lexeme in (b"}", b"]"))
        if depth == 0:
            return match.end()
    return len(data)


def find_end_before(data: bytes, start: int, stop: bytes) -> int:
    """Returns the first offset of `stop` from `start` on, or of a prefix of it that ends `data`."""
    found = data.find(stop, start) if stop else len(data)
    return found if found >= 0 else find_end_without(data, start, stop)


def find_end_without(data: bytes, start: int, ending: bytes) -> int:
    """Returns the length of `data` without any prefix of `ending` that it ends with."""
    ends = range(max(start, len(data) - len(ending)), len(data) + 1)
    return next(end for end in ends if ending.startswith(data[end:]))


def _format_pointer(path: list[str | int | None]) -> str:
    return join_pointer("", *map(str, path))
