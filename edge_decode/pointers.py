"""Which value of a JSON text a byte offset falls in."""

import json
import re

_LEXEME = re.compile(rb'"(?:[^"\\]|\\.)*"|[-+.\w]+|\S')


def pointer_at(document: bytes, offset: int) -> str:
    """The JSON pointer of the innermost value that was still open after `offset` bytes."""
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
            path[-1] = json.loads(lexeme) if match.end() <= offset else None
        elif lexeme != b":":
            # A number is open until something follows it.
            in_member = offset < match.end() + lexeme[-1:].isdigit()
    steps = path if in_member and None not in path else path[:-1]
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in steps)
