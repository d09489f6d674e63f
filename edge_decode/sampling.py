"""The sampling options of a request. `decoding/sampler.py` applies them."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from numbers import Integral

from edge_automata.runtime import short_repr
from edge_decode.arguments import is_between, is_count, require

MAX_ADJUSTMENT = 1e6
"""The largest bias or penalty. It is far beyond any logit, and far from float32's overflow."""
MAX_STOPS = 64
MAX_STOP_CHARACTERS = 1000
MAX_WORD_CHARACTERS = 100

_RANGES = {
    "temperature": (0, sys.float_info.max, "a finite number, 0 or more"),
    "top_p": (0, 1, "a number from 0 to 1"),
    "min_p": (0, 1, "a number from 0 to 1"),
    "repetition_penalty": (1 / MAX_ADJUSTMENT, MAX_ADJUSTMENT, "a number above 0, such as 1.1"),
    "presence_penalty": (-MAX_ADJUSTMENT, MAX_ADJUSTMENT, "a number, usually from -2 to 2"),
    "frequency_penalty": (-MAX_ADJUSTMENT, MAX_ADJUSTMENT, "a number, usually from -2 to 2"),
}


@dataclass(frozen=True)
class Sampling:
    """Applied in this order: bias, penalties, mask, temperature, top-k, top-p, min-p, draw.

    Temperature 0 takes the likeliest token. Above it, the same `seed` gives the same answer.
    """

    temperature: float = 0.0
    seed: int | None = None
    _: KW_ONLY
    top_k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0
    repetition_penalty: float = 1.0
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    logit_bias: Mapping[int, float] | Mapping[str, float] | Mapping[int | str, float] = field(
        default_factory=dict, hash=False
    )
    """What to add to logits, by token id or by word."""
    stop: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name, (least, most, remedy) in _RANGES.items():
            value = getattr(self, name)
            require(is_between(value, least, most), name, value, remedy)
        seed, top_k = self.seed, self.top_k
        require(isinstance(seed, Integral | None), "seed", seed, "an integer, or None")
        require(is_count(top_k), "top_k", top_k, "an integer, or 0 for all tokens")
        object.__setattr__(self, "logit_bias", _check_bias(self.logit_bias))
        object.__setattr__(self, "stop", _check_stops(self.stop))


def _check_bias(bias: object) -> dict[int | str, float]:
    require(isinstance(bias, Mapping), "logit_bias", bias, "a dict from token ids or words")
    assert isinstance(bias, Mapping)
    for key, value in bias.items():
        is_key = is_count(key) or (_is_text(key) and 0 < len(key.strip()) <= MAX_WORD_CHARACTERS)
        remedy = f"a token id, or a word of up to {MAX_WORD_CHARACTERS} characters"
        require(is_key, "a key of logit_bias", key, remedy)
        require(
            is_between(value, -MAX_ADJUSTMENT, MAX_ADJUSTMENT),
            f"logit_bias[{short_repr(key)}]",
            value,
            "a number, usually from -100 to 100, or use ban or ban_tokens to rule it out",
        )
    return dict(bias)


def _check_stops(stop: object) -> tuple[str, ...]:
    stops = tuple(stop) if isinstance(stop, Iterable) and not isinstance(stop, str) else (stop,)
    require(
        len(stops) <= MAX_STOPS
        and all(_is_text(text) and 0 < len(text) <= MAX_STOP_CHARACTERS for text in stops),
        "stop",
        stop,
        f"up to {MAX_STOPS} strings of 1 to {MAX_STOP_CHARACTERS:,} characters",
    )
    return stops


def _is_text(value: object) -> bool:
    """Whether it is a string without lone surrogates."""
    return isinstance(value, str) and value.encode(errors="ignore").decode() == value
