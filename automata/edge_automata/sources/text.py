"""Reads the text of grammar files, and reports errors by file."""

import re
from pathlib import Path

from edge_automata.errors import GrammarError
from edge_automata.limits import LIMITS
from edge_automata.places import locate_offset

_FILE_MARKS = re.compile("^[\ufeff\x1a]+|\x1a\\Z", re.MULTILINE)
"""A byte order mark may start a file and Ctrl-Z may end one, so concatenated files have both."""


class SourceError(GrammarError):
    """An error in one source. `origin` is the file or model, and `within` the place inside it."""

    def __init__(self, reason: str, origin: str, within: str = "") -> None:
        super().__init__(reason, f"{origin}: {within}" if within else origin)
        self.origin, self.within = origin, within

    def to_json(self) -> dict[str, str]:
        return {"file": self.origin, "place": self.within, "message": self.reason}


def read_text(path: Path) -> str:
    """Returns a non-empty file's text, with line ends normalized and byte order marks removed."""
    text = _decode(path)
    if not text.strip():
        raise GrammarError("is empty. Fill it in, or remove it")
    return text


def read_lines(path: Path) -> list[str]:
    """Reads a file with one value per line. It may be empty."""
    return split_values(_decode(path))


def split_values(text: str) -> list[str]:
    """Returns the non-empty lines, with surrounding white space removed."""
    return list(filter(None, map(str.strip, split_lines(text))))


def split_lines(text: str) -> list[str]:
    """Splits at line ends, and at marks where a file without a last newline was concatenated."""
    return re.split("[\n\ufeff\x1a]", text)


def _decode(path: Path) -> str:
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
            locate_offset(text, text.index("\0")),
        )
    return _FILE_MARKS.sub("", text)


def attach_file(error: GrammarError, origin: object) -> SourceError:
    """Returns the error with the file's name at the start of its location."""
    within = "" if error.place == str(origin) else error.place.removeprefix(f"{origin}: ")
    return SourceError(error.reason, str(origin), within)
