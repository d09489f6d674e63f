"""The error of this package."""

from edge_automata.errors import EdgeDecodeError


class ExportError(EdgeDecodeError):
    """A model that cannot be exported, or a folder that the bundle cannot go to."""


def gist(error: BaseException) -> str:
    """The first sentence of another library's error. The rest is advice for its own users."""
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return lines[0].split(". ")[0].rstrip(". ")
