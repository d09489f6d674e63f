"""What can be wrong with a file of labelled examples."""

from dataclasses import dataclass

from edge_automata import EdgeDecodeError


class DatasetError(EdgeDecodeError):
    """A file of labelled examples that cannot be used. `errors` has a message for each fault."""

    def __init__(self, *errors: str) -> None:
        super().__init__(*errors)
        self.errors = errors

    def __str__(self) -> str:
        return "\n".join(self.errors)


@dataclass(frozen=True)
class LineFault:
    """Stands in for an example, so that reading can go on and report every fault at once."""

    line: int
    reason: str
