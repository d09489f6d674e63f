"""Collects one request's timings and token counts while it runs."""

from dataclasses import dataclass, field
from time import perf_counter

from edge_automata.runtime import allowing_forks
from edge_decode.cancellation import Interrupt
from edge_decode.result import Stats


@dataclass(eq=False)
class StatsTracker:
    """A request's running totals, and the `interrupt` that holds its deadline and cancellation."""

    interrupt: Interrupt = field(default_factory=Interrupt)
    start: float = field(default_factory=perf_counter)
    passes: list[float] = field(default_factory=list)  # the seconds of each forward pass
    turn_seconds: float = 0.0  # spent at the model, in passes and between them
    others_seconds: float = 0.0  # the part of that which went to others' tokens in shared passes
    turn_start: float | None = None  # of the turn that is under way
    cached_tokens: int = 0
    drafted_tokens: int = 0
    attempts: int = 1
    is_prefilling: bool = False

    @property
    def own_seconds(self) -> float:
        """The time that the model has spent on this request alone, up to now."""
        start = self.turn_start
        return self.turn_seconds - self.others_seconds + (perf_counter() - start if start else 0)

    def check_interrupt(self) -> None:
        """Raises Interrupted if the request must stop. A fork need not wait for its `cancel`."""
        with allowing_forks():
            self.interrupt.check()

    def add_pass(self, seconds: float, cached_tokens: int, is_whole: bool = True) -> None:
        """Counts a forward pass. A prefill that is cut into several counts as one."""
        if not self.passes:
            self.cached_tokens = cached_tokens
        if self.is_prefilling:
            self.passes[-1] += seconds
        else:
            self.passes.append(seconds)
        self.is_prefilling = not is_whole

    def build_stats(self, prompt_tokens: int, output_tokens: int, forced_tokens: int) -> Stats:
        return Stats(
            prompt_tokens=prompt_tokens,
            output_tokens=output_tokens,
            forced_tokens=forced_tokens,
            forward_passes=len(self.passes),
            model_seconds=sum(self.passes, 0.0),
            prefill_seconds=sum(self.passes[:1], 0.0),
            constraint_seconds=self.turn_seconds - sum(self.passes),
            total_seconds=perf_counter() - self.start,
            cached_tokens=min(self.cached_tokens, prompt_tokens),
            drafted_tokens=self.drafted_tokens,
            attempts=self.attempts,
        )
