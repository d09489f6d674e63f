"""How a token is chosen among those allowed."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

from edge_decode.errors import RequestError


@dataclass(frozen=True)
class Sampling:
    """Temperature 0 takes the likeliest token. Above it, the same `seed` gives the same answer."""

    temperature: float = 0.0
    seed: int | None = None

    def __post_init__(self) -> None:
        temperature: object = self.temperature
        seed: object = self.seed
        if not (isinstance(temperature, Real) and 0 <= float(temperature) < math.inf):
            raise RequestError(f"temperature is {temperature!r}. Give a finite number, 0 or more")
        if not (seed is None or isinstance(seed, Integral)):
            raise RequestError(f"seed is {seed!r}. Give an integer, or None for a fresh one")
