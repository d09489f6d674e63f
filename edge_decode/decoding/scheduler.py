"""The decode loop. `Scheduler.step` is the whole algorithm: propose, forward, verify, review.

Batching is continuous, and needs no thread of its own. A thread that waits for its request takes a
turn at the model, and steps every request that is queued. So requests join and leave at any pass.
"""

import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from threading import RLock, get_ident
from typing import Protocol, TypeVar

from edge_automata.runtime import repair_after_forks
from edge_decode.cancellation import Interrupted, Reason
from edge_decode.decoding.sequence import Sequence
from edge_decode.decoding.speculative.draft import Draft, Drafter
from edge_decode.decoding.speculative.history import ProposalHistory
from edge_decode.decoding.speculative.proposer import Proposer
from edge_decode.errors import RequestError
from edge_decode.inputs.prepare import PreparedRequest
from edge_decode.model.backends import Logits
from edge_decode.model.runner import ForwardInput, ModelRunner

_Seen = TypeVar("_Seen")

_MAX_UNSEEN_STEPS = 2
"""A stream is stepped no further ahead of its reader, so one that is left unread costs nothing."""
_HALF_CHANGED = "{} while another thread was working on this request. Ask again"


@dataclass(frozen=True)
class DecodeOptions:
    """The engine's speed-ups, so that a test or a benchmark can switch each one off."""

    prefix_cache: bool = True
    """Reuse the KV cache of a prefix that an earlier request shared, or that the bundle stores."""
    speculative: bool = True
    """Propose a draft of what follows, and verify it in the same forward pass."""
    fast_forward: bool = True
    """Append the text that the grammar forces, without a forward pass for each token."""
    batching: bool = True
    """Run several requests in one forward pass, if the backend can."""


class ValueReviewer(Protocol):
    """Checks each value of an answer once it is written. `review/reviewer.py` has the real one."""

    refusal: str | None
    """Why the answer is declined, once it is."""

    def review(self, sequence: Sequence) -> bool:
        """Checks the new values. Returns whether it has restarted the sequence to correct one."""


@dataclass(eq=False)
class RunningRequest:
    """A request that is being decoded. It holds all its own state, so several can share a step."""

    prepared: PreparedRequest
    sequence: Sequence
    drafter: Drafter
    reviewer: ValueReviewer
    is_reviewed: bool
    interruption: Reason | None = None
    error: Exception | None = None
    """What failed while some thread worked on it. Its own thread raises that."""
    is_dropped: bool = False
    """Set once nobody wants the rest of it."""
    unseen_steps: int = 0
    """The steps that it has been in since its own thread last had a turn."""
    is_awaited: bool = False
    """Whether a thread is waiting for it now."""
    thread: int = field(default_factory=get_ident)
    """The one that queued it."""
    lock: RLock = field(default_factory=RLock)
    """Held while it is changed, so that its own thread can stop it without a turn."""

    @property
    def is_done(self) -> bool:
        is_whole = self.sequence.is_finished and self.is_reviewed
        return any(
            (is_whole, self.reviewer.refusal, self.interruption, self.error, self.is_dropped)
        )

    @property
    def is_unread(self) -> bool:
        """Whether it is a stream whose reader is away, perhaps for good."""
        return self.prepared.request.stream and not self.is_awaited

    def check_done(self) -> bool:
        """Returns `is_done`, once no other thread is changing it. Raises its error."""
        with self.lock:
            if self.error:
                raise self.error
            return self.is_done

    def interrupt(self, reason: Reason) -> None:
        with self.lock:
            if not self.is_done:
                self.interruption = reason

    def forward_input(self, draft: Draft) -> ForwardInput:
        """Asks for the logits after the text so far, and after each step of the draft."""
        tokens = self.prepared.prompt + self.sequence.tokens
        positions = [len(tokens) - 1 + offset for offset in draft.offsets]
        return ForwardInput(tokens + draft.tokens, positions, self.prepared.tracker)


class Scheduler:
    def __init__(self, model: ModelRunner, options: DecodeOptions) -> None:
        self.max_batch = model.max_batch if options.batching else 1
        self._model = model
        self._options = options
        self._history = ProposalHistory()
        # Oldest first. The references are weak, so a request that its caller drops just leaves.
        self._queue: list[weakref.ref[RunningRequest]] = []
        repair_after_forks(self)

    def after_fork(self) -> None:
        """Empties the queue. A request of the thread that forked comes back at its next step."""
        for each in self._list_queued():
            if each.lock.acquire(blocking=False):
                each.lock.release()
            else:
                each.lock, each.error = RLock(), RequestError(_HALF_CHANGED.format("a fork came"))
        self._queue = []

    def start(self, prepared: PreparedRequest, reviewer: ValueReviewer) -> RunningRequest:
        """Queues a request, with the answer that examples gave or the text that is forced."""
        sequence = Sequence(prepared, self._options.fast_forward)
        if prepared.given:
            sequence.restart(prepared.given)
        else:
            sequence.append_forced()
        drafter = self._make_drafter(prepared)
        running = RunningRequest(prepared, sequence, drafter, reviewer, bool(prepared.given))
        if not running.is_done:
            self._model.session.check_tokens(prepared.prompt, 0)  # or it would fail others' passes
            self._queue.append(weakref.ref(running))
        return running

    def step(self, batch: list[RunningRequest], running: list[RunningRequest]) -> None:
        """Extends each sequence by one forward pass. The caller has its turn at the model.

        The first pass of a request is also its prefill. Each token is sampled from the model's own
        logits, so a draft changes how many passes an answer takes, and nothing else. `running` are
        the batch and the other requests whose KV cache should stay.
        """
        drafts: dict[RunningRequest, Draft] = {}
        logits: dict[RunningRequest, Logits] = {}

        def propose(each: RunningRequest) -> None:
            each.unseen_steps += 1
            if not each.sequence.is_finished:
                each.prepared.tracker.check_interrupt()
                # A pass that is shared is worth less to save, so drafts shrink as the batch grows.
                token_cost = self._model.token_cost * len(batch)
                drafts[each] = each.drafter.propose(each.sequence, token_cost)

        def verify(each: RunningRequest) -> None:
            each.is_reviewed = False
            drafts[each].verify(each.sequence, logits[each])
            each.drafter.observe(each.sequence)
            each.prepared.tracker.drafted_tokens += len(drafts[each].tokens)

        def review(each: RunningRequest) -> None:
            while each.reviewer.review(each.sequence):
                each.drafter = self._make_drafter(each.prepared)
            each.is_reviewed = True

        self._run_each(propose, batch)
        inputs = [each.forward_input(draft) for each, draft in drafts.items()]
        outputs = self._model.forward_batch(inputs, [each.prepared.tracker for each in running])
        logits |= {it: rows for it, rows in zip(drafts, outputs, strict=True) if rows is not None}
        self._run_each(verify, logits)
        self._run_each(review, [each for each in batch if each in logits or each not in drafts])

    def decode(self, running: RunningRequest, look: Callable[[], _Seen | None]) -> Iterator[_Seen]:
        """Steps until a request is done. Each turn ends with a `look`, and yields what it sees."""
        while not running.check_done():
            running.is_awaited = True
            try:
                seen = self._take_turn(running, look)
            except Interrupted as interrupted:
                running.interrupt(interrupted.reason)
            except BaseException as error:
                running.interrupt("cancelled")
                # The traceback of a Ctrl-C may keep all that this thread has queued alive.
                for each in () if isinstance(error, Exception) else self._list_queued():
                    if each.thread == get_ident() and not each.is_unread:
                        each.interrupt("cancelled")
                raise
            else:
                if seen is not None:
                    running.is_awaited = False
                    yield seen

    def _take_turn(self, running: RunningRequest, look: Callable[[], _Seen | None]) -> _Seen | None:
        """Waits for the model, and steps the request unless another thread has done so meanwhile.

        Without batching, a request keeps its turn to the end, so that no other displaces its KV
        cache, unless its text is looked at on the way.
        """
        prepared = running.prepared
        is_watched = prepared.request.stream or prepared.fallback is not None
        with self._model.lock(prepared.tracker.interrupt):
            if not (running.unseen_steps or running.is_done):
                self._step_with(running)
            while self.max_batch == 1 and not (is_watched or running.is_done):
                self._step_with(running)
            running.unseen_steps = 0
            return None if running.error else look()

    def _step_with(self, own: RunningRequest) -> None:
        """Steps a request together with the oldest others."""
        if not own.sequence.is_finished:
            own.prepared.tracker.check_interrupt()  # or it would wait for the others' pass
        for reference in self._queue.copy():  # other threads append to it meanwhile
            if not (each := reference()) or each.is_done:
                self._queue.remove(reference)
        queued = list(dict.fromkeys([*self._list_queued(), own]))
        ready = (it for it in queued if not it.is_unread or it.unseen_steps < _MAX_UNSEEN_STEPS)
        chosen = {own, *islice((it for it in ready if it is not own), self.max_batch - 1)}
        if not (self._options.prefix_cache or own.prepared.tracker.passes or len(chosen) > 1):
            self._model.clear_cache()
        batch = [each for each in queued if each in chosen]
        kept = [each for each in queued if each in chosen or not each.is_unread]
        self.step(batch, kept if self.max_batch > 1 else batch)

    def _list_queued(self) -> list[RunningRequest]:
        return [each for reference in self._queue.copy() if (each := reference())]

    def _run_each(
        self, stage: Callable[[RunningRequest], None], batch: Iterable[RunningRequest]
    ) -> None:
        """Runs a stage of a step. A deadline, a cancellation or an error ends just its request."""
        for each in batch:
            with each.lock:
                try:
                    if not each.is_done:
                        with self._model.working_for(each.prepared.tracker):
                            stage(each)
                except Interrupted as interrupted:
                    each.interruption = interrupted.reason
                except Exception as error:
                    each.error = error
                except BaseException:
                    each.error = RequestError(_HALF_CHANGED.format("Ctrl-C or an exit came"))
                    raise

    def _make_drafter(self, prepared: PreparedRequest) -> Drafter:
        drafts = self._options.speculative and not (prepared.given or prepared.guidance.refusal)
        return Drafter(Proposer(prepared, self._history) if drafts else None)
