"""A job as the model works on it, pass by pass."""

from collections.abc import Iterator
from itertools import islice

from edge_automata.terms.marked import over_bytes
from edge_decode.decoding.answer import Answer
from edge_decode.decoding.levers import Levers
from edge_decode.decoding.loop import decode
from edge_decode.decoding.meter import Meter
from edge_decode.decoding.model import Model
from edge_decode.drafting.clues import Clues
from edge_decode.drafting.drafter import Drafter
from edge_decode.drafting.experience import Experience
from edge_decode.drafting.guesser import Guesser
from edge_decode.finishing.outcome import result_of
from edge_decode.interrupt import Interrupted, Reason
from edge_decode.preparing.jobs import Job
from edge_decode.result import Result
from edge_decode.scoring.beams import Search
from edge_decode.scoring.confidence import with_confidence


class Runner:
    """Sets up the decode loop for each job, with the speed-ups that the levers allow."""

    def __init__(self, model: Model, levers: Levers) -> None:
        self.model = model
        self._levers = levers
        self._experience = Experience()

    def start(self, job: Job, meter: Meter) -> "Run":
        answer = Answer(job.cursor(), job.request.sampling, job.reader, self._levers.forced_text)
        return Run(self.model, job, answer, self._passes(job, answer, meter), meter)

    def write(self, job: Job, meter: Meter) -> Result:
        """The whole answer. Its value is yet to be read."""
        if job.request.beams:
            return Search(self.model, job, job.request.beams, meter).result()
        run = self.start(job, meter)
        run.advance(None)
        return run.result()

    def _passes(self, job: Job, answer: Answer, meter: Meter) -> Iterator[None]:
        model, levers = self.model, self._levers
        if not levers.prefixes:
            model.forget()
        guesser = None
        if levers.drafts:
            prompt = b"".join(map(job.vocabulary.token_bytes.__getitem__, job.prompt))
            clues = Clues(job.messages[-1]["content"].encode(), prompt)
            tables = job.tables and over_bytes(job.tables)
            guesser = Guesser(tables, job.vocabulary, clues, self._experience)
        drafter = Drafter(guesser, model.costs, model.session.few if levers.few_logits else 0)
        yield from decode(model, job.prompt, answer, drafter, meter)


class Run:
    def __init__(
        self, model: Model, job: Job, answer: Answer, passes: Iterator[None], meter: Meter
    ) -> None:
        self.job = job
        self.answer = answer
        self._model = model
        self._passes = passes
        self._meter = meter
        self._reason: Reason | None = None

    def advance(self, passes: int | None) -> bool:
        """Makes so many passes, or all, in one turn at the model. Says whether it made any."""
        try:
            with self._model.turn(self._meter):
                return bool(list(islice(self._passes, passes)))
        except Interrupted as interrupted:
            self._reason = None if self.answer.is_over else interrupted.reason
            return False

    def result(self) -> Result:
        """Once `advance` has made all the passes. Its value is yet to be read."""
        written = result_of(self.job, self.answer, self._meter, self._reason)
        if written.finish_reason == "length" and self.job.on_length == "error":
            return written
        return with_confidence(self._model, self.job, written, self._meter)
