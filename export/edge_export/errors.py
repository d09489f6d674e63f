"""The error of this package."""

from edge_automata.errors import EdgeDecodeError


class ExportError(EdgeDecodeError):
    """A model that cannot be exported, or a folder that the bundle cannot go to."""


def gist(error: BaseException) -> str:
    """The first line of another library's error. The rest is mostly advice for its own users."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(". ")
