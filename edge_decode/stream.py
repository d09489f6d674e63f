"""An answer that is read while it is written."""

import codecs
from collections.abc import Iterator
from typing import Any

from edge_decode.decoding.runs import Run
from edge_decode.errors import RequestError
from edge_decode.finishing.outcome import with_value
from edge_decode.result import Result


class Stream(Iterator[str]):
    """Made by `Engine.stream`. Yields the answer's text in pieces, never half a character.

    The model works only while the next piece is awaited, so a stream can simply be dropped.
    """

    def __init__(self, run: Run | Result) -> None:
        """A result stands for a request that was interrupted before it could start."""
        self.text = ""
        """All the pieces so far."""
        self._run = run if isinstance(run, Run) else None
        self._result = None if isinstance(run, Run) else run
        self._written: list[Result] = []
        # The generator must not hold the stream, or dropping it would free nothing at once.
        self._pieces = _pieces(run, self._written) if isinstance(run, Run) else iter(())

    def __next__(self) -> str:
        """Where `generate` would raise AnswerError, this does so after the last piece."""
        for piece in self._pieces:
            self.text += piece
            return piece
        if self._run and self._written and self._result is None:
            self._result = with_value(self._run.job, self._written[0])
        raise StopIteration

    @property
    def partial(self) -> Any:
        """The value so far, as plain data: a JSON object with the fields begun, say."""
        return self._run.job.reader.partial(self.text) if self._run else None

    @property
    def result(self) -> Result:
        """What `generate` would return. Whatever has not been read yet is written first."""
        for _ in self:
            pass
        if self._result is None:
            raise RequestError("this stream was ended by an error, and has no result. Ask again")
        return self._result


def _pieces(run: Run, written: list[Result]) -> Iterator[str]:
    """Puts the result in `written`, before it yields the last of its text."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    sent = characters = 0
    while run.advance(1):
        settled = run.answer.settled
        if piece := decoder.decode(run.answer.data[sent:settled]):
            yield piece
        sent, characters = settled, characters + len(piece)
    written.append(run.result())
    if rest := written[0].text[characters:]:
        yield rest
