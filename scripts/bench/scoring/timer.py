"""Times one schema for each line of stdin. Runs in the engine's own environment."""

import sys
from functools import partial
from time import perf_counter_ns
from typing import Any

from scoring.racers import RACERS, Calls, Racer
from scoring.serving import serve

_WARM_UP = {"properties": {"warm": {"enum": ["a", "b"]}, "up": {"type": "string", "pattern": "c"}}}


def time_steps(calls: Calls, tokens: list[int]) -> list[int] | None:
    """The nanoseconds of each mask and the advance after it; None if a token is refused."""
    fill_mask, advance, after_token = calls
    times = []
    for arguments in [(token, *after_token) for token in tokens]:
        started = perf_counter_ns()
        fill_mask()
        is_taken = advance(*arguments)
        times.append(perf_counter_ns() - started)
        if not is_taken:
            return None
    return times


def time_schema(
    racer: Racer, schema: Any, precompute: bool, instances: list[list[int]]
) -> dict[str, Any]:
    started = perf_counter_ns()
    grammar = racer.compile(schema, precompute)
    compiled = perf_counter_ns()
    racer.start(grammar).fill_mask()
    return {
        "outcome": "timed",
        "compile": compiled - started,
        "first_mask": perf_counter_ns() - started,
        "steps": [time_steps(racer.start(grammar), tokens) for tokens in instances],
    }


def main(name: str, tokenizer: str) -> None:
    serve(lambda: partial(time_schema, RACERS[name](tokenizer)), [_WARM_UP, True, [[100]]])


if __name__ == "__main__":
    main(*sys.argv[1:])
