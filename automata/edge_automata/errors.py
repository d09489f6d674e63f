"""The root of every error that edge-decode raises on purpose, and the errors of this package."""


class EdgeDecodeError(Exception):
    """Something that the user can mend. The message names the place, the cause and the remedy."""


class VocabularyError(EdgeDecodeError):
    """A tokenizer that cannot be read, or whose tokens have no exact bytes."""


class MatcherError(EdgeDecodeError, ValueError):
    """An argument that a matcher cannot take."""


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
