"""The exception that export raises."""

from edge_automata.errors import EdgeDecodeError


class ExportError(EdgeDecodeError):
    """The model cannot be exported, or the bundle cannot be written."""


def summarize_error(error: BaseException) -> str:
    """Returns the first sentence of a library's error. The rest is advice for its own users."""
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return lines[0].split(". ")[0].rstrip(". ")
