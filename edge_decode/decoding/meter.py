"""One request's clock, and its account of what the model did for it."""

from dataclasses import dataclass, field
from time import perf_counter

from edge_decode.interrupt import Interrupt
from edge_decode.result import Stats


@dataclass
class Meter:
    interrupt: Interrupt = field(default_factory=Interrupt)
    start: float = field(default_factory=perf_counter)
    passes: list[float] = field(default_factory=list)  # the seconds of each
    turn_seconds: float = 0.0  # of holding the model
    cached_tokens: int = 0
    drafted_tokens: int = 0
    attempts: int = 1

    def stats(self, prompt_tokens: int, output_tokens: int, forced_tokens: int) -> Stats:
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
