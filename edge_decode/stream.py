"""An answer that is read while it is written."""

import codecs
from collections.abc import Iterator
from typing import Any

from edge_decode.errors import RequestError
from edge_decode.outcome import with_value
from edge_decode.result import Result
from edge_decode.runs import Run


class Stream(Iterator[str]):
    """Made by `Engine.stream`. Yields the answer's text in pieces, never half a character.

    The model works only while the next piece is awaited, so a stream can simply be dropped.
    """

    def __init__(self, run: Run | Result) -> None:
        """A result stands for a request that was interrupted before it could start."""
        self.text = ""
        """All the pieces so far."""
        self._run = run if isinstance(run, Run) else None
        self._results = [] if isinstance(run, Run) else [run]
        # The generator must not hold the stream, or dropping it would free nothing at once.
        self._pieces = _pieces(run, self._results) if isinstance(run, Run) else iter(())

    def __next__(self) -> str:
        piece = next(self._pieces)
        self.text += piece
        return piece

    @property
    def partial(self) -> Any:
        """The value so far, as plain data: a JSON object with the fields begun, say."""
        return self._run.job.reader.partial(self.text) if self._run else None

    @property
    def result(self) -> Result:
        """What `generate` would return. Whatever has not been read yet is written first."""
        for _ in self:
            pass
        if not self._results:
            raise RequestError("this stream ended with an error, so it has no result")
        return self._results[0]


def _pieces(run: Run, results: list[Result]) -> Iterator[str]:
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    sent = characters = 0
    while run.advance(1):
        settled = run.answer.settled
        if piece := decoder.decode(run.answer.data[sent:settled]):
            yield piece
        sent, characters = settled, characters + len(piece)
    written = run.result()
    if rest := written.text[characters:]:
        yield rest
    results.append(with_value(run.job, written))
