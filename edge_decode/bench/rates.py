"""How fast the model alone reads and writes, and how near that is to the memory's limit."""

from dataclasses import dataclass
from statistics import median
from time import perf_counter

from edge_decode.bench.machine import memory_bandwidth
from edge_decode.bundle import Bundle
from edge_decode.session import Session

_PROMPT_TOKENS = 200
_STEPS = 16
_ROUNDS = 3


@dataclass(frozen=True)
class Rates:
    prompt_tokens: int
    prefill_tokens_per_second: float
    decode_tokens_per_second: float
    """One token to a pass, after the prompt."""
    weight_bytes: int
    memory_bytes_per_second: float | None
    """None on a GPU, whose memory is not the one that can be measured from here."""
    share_of_bandwidth: float | None

    def lines(self) -> list[str]:
        decode = f"Decode: {self.decode_tokens_per_second:.0f} tokens a second"
        if self.memory_bytes_per_second:
            decode += (
                f"; with {self.weight_bytes / 1e6:.0f} MB of weights that is "
                f"{self.share_of_bandwidth:.0%} of the memory's "
                f"{self.memory_bytes_per_second / 1e9:.1f} GB/s"
            )
        prefill = f"{self.prefill_tokens_per_second:.0f} tokens a second"
        return [f"Prefill of {self.prompt_tokens} tokens: {prefill}", decode]


def measure_rates(bundle: Bundle, session: Session) -> Rates:
    """Overwrites the session's cache, so no engine may use the session afterwards."""
    length = min(_PROMPT_TOKENS, session.context // 2)
    prompt = [token % session.width for token in range(length)]
    prefills, steps = [], []
    for _ in range(_ROUNDS):
        session.trim(0)
        prefills.append(_seconds(session, prompt))
        steps += [_seconds(session, [token]) for token in prompt[:_STEPS]]
    decode, ran = 1 / median(steps), session.choice.candidate
    weights = sum(file.size for file in bundle.manifest.files_of(ran.graph))  # read once in a step
    bandwidth = memory_bandwidth(ran.target.threads) if session.device == "cpu" else None
    share = decode * weights / bandwidth if bandwidth else None
    return Rates(length, length / median(prefills), decode, weights, bandwidth, share)


def _seconds(session: Session, tokens: list[int]) -> float:
    start = perf_counter()
    session.forward(tokens)
    return perf_counter() - start
