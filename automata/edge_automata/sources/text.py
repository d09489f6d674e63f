"""The text of a grammar file, and places in it."""

import re
from pathlib import Path

from edge_automata.errors import GrammarError
from edge_automata.limits import LIMITS
from edge_automata.places import line_and_column

MAX_DEPTH = 3 * LIMITS.nesting
"""Brackets within brackets: each level of schemas takes two, and a constant may add more."""
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep. Flatten it with $ref"

_FILE_MARKS = re.compile("^[\ufeff\x1a]+|\x1a\\Z", re.MULTILINE)
"""A byte order mark starts a file and Ctrl-Z may end one, so joined files have them inside."""


class SourceError(GrammarError):
    """What is wrong in one file or model, with the two parts of its place kept apart."""

    def __init__(self, reason: str, origin: str, within: str = "") -> None:
        super().__init__(reason, f"{origin}: {within}" if within else origin)
        self.origin, self.within = origin, within

    def record(self) -> dict[str, str]:
        return {"file": self.origin, "place": self.within, "message": self.reason}


def read_text(path: Path) -> str:
    """Without byte order marks, and with "\\n" for every line end."""
    text = _decoded(path)
    if not text.strip():
        raise GrammarError("is empty. Fill it in, or remove it")
    return text


def read_lines(path: Path) -> list[str]:
    """The values of a list, which may have none."""
    return values_of(_decoded(path))


def values_of(text: str) -> list[str]:
    """One for each line that is not empty, without the blanks around it."""
    return list(filter(None, map(str.strip, lines_of(text))))


def lines_of(text: str) -> list[str]:
    """A mark within a line is where a file that lacks a last line end was joined to the next."""
    return re.split("[\n\ufeff\x1a]", text)


def _decoded(path: Path) -> str:
    try:
        if path.exists() and not path.is_file():
            raise GrammarError("is not a regular file. Give the path of one")
        if path.stat().st_size > LIMITS.source_bytes:
            raise GrammarError(f"is larger than {LIMITS.source_bytes >> 20} MB. Split it")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise GrammarError(f"cannot be read: {error.strerror}. Check the path") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise GrammarError("is not UTF-8. Save the file as UTF-8", f"line {line}") from error
    if "\0" in text:
        raise GrammarError(
            "holds a zero byte, as UTF-16 does. Save the file as UTF-8",
            line_and_column(text, text.index("\0")),
        )
    return _FILE_MARKS.sub("", text)


def in_file(error: GrammarError, origin: object) -> SourceError:
    """The same error, with the file at the head of its place."""
    within = "" if error.place == str(origin) else error.place.removeprefix(f"{origin}: ")
    return SourceError(error.reason, str(origin), within)
