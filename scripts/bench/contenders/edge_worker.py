"""edge-decode in a worker process. The arguments are `BUNDLE THREADS drafts|no-drafts`.

With drafts, the engine is loaded as a user's program would load it.
"""

import sys
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from time import perf_counter
from typing import Any

from contenders.worker import serve
from edge_decode import Engine
from edge_decode.bundle.reader import Bundle
from edge_decode.decoding.scheduler import DecodeOptions
from edge_decode.model.loader import BundleSession
from edge_decode.request import Request
from edge_decode.tools.bench.harness import EngineContender
from edge_decode.tools.bench.tasks import Task


def continue_text(engine: Engine, text: str, steps: int) -> tuple[float, float]:
    """Returns the tokens a second of prefill and decode. Decode is all but the first pass."""
    prepared = engine.prepare(Request(text, max_tokens=steps + 1, raw_prompt=True))
    start = perf_counter()
    *_, last = engine.run(prepared)
    seconds = perf_counter() - start
    assert last.result
    stats = last.result.stats
    taken = stats.output_tokens - (last.result.finish_reason != "stop")  # an end token is a step
    return stats.prompt_tokens / stats.prefill_seconds, taken / (seconds - stats.prefill_seconds)


def set_up(path: str, threads: str, drafts: str) -> Callable[..., object]:
    if drafts == "drafts":
        engine = Engine.load(path, "cpu", int(threads))
    else:
        bundle = Bundle.open(path)
        session = BundleSession(bundle, "cpu", int(threads))
        engine = Engine(bundle, session, DecodeOptions(speculative=False))

    def answer(task: dict[str, Any] | None = None, **options: Any) -> object:
        if task is None:
            return continue_text(engine, **options)
        return asdict(EngineContender(engine, **options).answer(Task(**task)))

    return answer


if __name__ == "__main__":
    serve(partial(set_up, *sys.argv[1:]))
