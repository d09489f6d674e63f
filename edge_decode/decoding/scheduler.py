"""The decode loop. `Scheduler.step` is the whole algorithm: propose, forward, verify, review."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from edge_decode.cancellation import Interrupted, Reason
from edge_decode.decoding.sequence import Sequence
from edge_decode.decoding.speculative.draft import Draft, Drafter
from edge_decode.decoding.speculative.history import ProposalHistory
from edge_decode.decoding.speculative.proposer import Proposer
from edge_decode.inputs.prepare import PreparedRequest
from edge_decode.model.runner import ForwardInput, ModelRunner


@dataclass(frozen=True)
class DecodeOptions:
    """The engine's speed-ups, so that a test or a benchmark can switch each one off."""

    prefix_cache: bool = True
    """Reuse the KV cache of a prefix that an earlier request shared, or that the bundle stores."""
    speculative: bool = True
    """Propose a draft of what follows, and verify it in the same forward pass."""
    fast_forward: bool = True
    """Append the text that the grammar forces, without a forward pass for each token."""


class ValueReviewer(Protocol):
    """Checks each value of an answer once it is written. `review/reviewer.py` has the real one."""

    refusal: str | None
    """Why the answer is declined, once it is."""

    def review(self, sequence: Sequence) -> bool:
        """Checks the new values. Returns whether it has restarted the sequence to correct one."""


@dataclass
class RunningRequest:
    """A request that is being decoded. It holds all its own state, so several can share a step."""

    prepared: PreparedRequest
    sequence: Sequence
    drafter: Drafter
    reviewer: ValueReviewer
    is_reviewed: bool
    interruption: Reason | None = None

    @property
    def is_done(self) -> bool:
        is_whole = self.sequence.is_finished and self.is_reviewed
        return is_whole or self.reviewer.refusal is not None or self.interruption is not None

    def forward_input(self, draft: Draft) -> ForwardInput:
        """Asks for the logits after the text so far, and after each step of the draft."""
        tokens = self.prepared.prompt + self.sequence.tokens
        positions = [len(tokens) - 1 + offset for offset in draft.offsets]
        return ForwardInput(tokens + draft.tokens, positions, self.prepared.tracker)


class Scheduler:
    """Decodes requests. Today each step has one, and requests take turns at the model."""

    def __init__(self, model: ModelRunner, options: DecodeOptions) -> None:
        self._model = model
        self._options = options
        self._history = ProposalHistory()

    def start(self, prepared: PreparedRequest, reviewer: ValueReviewer) -> RunningRequest:
        """Sets a request up, with the answer that examples gave or the text that is forced."""
        sequence = Sequence(prepared, self._options.fast_forward)
        if prepared.given:
            sequence.restart(prepared.given)
        else:
            sequence.append_forced()
        is_reviewed = bool(prepared.given)
        return RunningRequest(
            prepared, sequence, self._make_drafter(prepared), reviewer, is_reviewed
        )

    def step(self, batch: list[RunningRequest]) -> None:
        """Extends each sequence by one forward pass. The caller has its turn at the model.

        The first pass of a request is also its prefill. Each token is sampled from the model's own
        logits, so a draft changes how many passes an answer takes, and nothing else.
        """
        active = [each for each in batch if not each.sequence.is_finished]
        drafts = [each.drafter.propose(each.sequence) for each in active]
        inputs = [each.forward_input(draft) for each, draft in zip(active, drafts, strict=True)]
        outputs = self._model.forward_batch(inputs)
        for each, draft, logits in zip(active, drafts, outputs, strict=True):
            draft.verify(each.sequence, logits)
            each.drafter.observe(each.sequence)
            each.prepared.tracker.drafted_tokens += len(draft.tokens)
        for each in batch:
            while each.reviewer.review(each.sequence):
                each.drafter = self._make_drafter(each.prepared)
            each.is_reviewed = True

    def decode(self, running: RunningRequest) -> Iterator[None]:
        """Steps one request until it is done, and yields at least once: after each turn.

        A request whose text is looked at on the way gives up its turn after each step. Any other
        keeps it to the end, so that no other thread displaces its KV cache.
        """
        prepared = running.prepared
        is_watched = prepared.request.stream or prepared.fallback is not None
        if running.is_done:
            yield
        while not running.is_done:
            try:
                with self._model.turn(prepared.tracker):
                    if not (self._options.prefix_cache or prepared.tracker.passes):
                        self._model.clear_cache()
                    self.step([running])
                    while not (is_watched or running.is_done):
                        self.step([running])
            except Interrupted as interrupted:
                running.interruption = interrupted.reason
            yield

    def _make_drafter(self, prepared: PreparedRequest) -> Drafter:
        drafts = self._options.speculative and not (prepared.given or prepared.guidance.refusal)
        return Drafter(Proposer(prepared, self._history) if drafts else None, self._model.costs)
