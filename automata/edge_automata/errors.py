"""The root exception of edge-decode, and the exceptions of this package."""


class EdgeDecodeError(Exception):
    """An error that the user can fix. The message names the place, the cause and the remedy."""


class VocabularyError(EdgeDecodeError):
    """A tokenizer that cannot be read, or whose tokens have no exact bytes."""


class MatcherError(EdgeDecodeError, ValueError):
    """An invalid argument was passed to a matcher."""


class GrammarError(EdgeDecodeError):
    """A grammar that cannot be compiled or loaded.

    `place` is a file, a JSON pointer or a line and column, and is empty for the whole grammar.
    """

    def __init__(self, reason: str, place: str = "") -> None:
        super().__init__(reason, place)
        self.reason = reason
        self.place = place

    def __str__(self) -> str:
        return f"{self.place}: {self.reason}" if self.place else self.reason


def short_repr(value: object) -> str:
    """Returns `repr(value)`, cut to a length that suits an error message."""
    try:
        return f"{value!r:.80}"
    except ValueError:  # Python refuses to format an integer of thousands of digits
        return "(a number too long to show)"
