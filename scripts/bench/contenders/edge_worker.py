"""edge-decode in a worker process. The arguments are `answer|forward BUNDLE THREADS`.

`answer` loads an engine as a user's program would. `forward` times the model alone.
"""

import sys
from collections.abc import Callable
from time import perf_counter
from typing import Any

from contenders.worker import serve
from edge_decode import Engine
from edge_decode.bundle.reader import Bundle
from edge_decode.model.loader import BundleSession


def load_engine(bundle: str, threads: int) -> Callable[..., str]:
    engine = Engine.load(bundle, "cpu", threads)

    def answer(**request: Any) -> str:
        return engine.generate(**request, describe=False, on_length="steer", decline=False).text

    return answer


def load_model(bundle: str, threads: int) -> Callable[..., tuple[float, float]]:
    session = BundleSession(Bundle.open(bundle), "cpu", threads)

    def time_forward(prompt: list[int], steps: int) -> tuple[float, float]:
        """Returns the seconds of the prefill, and of the greedy decode steps after it."""
        session.trim(0)
        start = perf_counter()
        token = int(session.next_logits(prompt).argmax())
        prefilled = perf_counter()
        for _ in range(steps):
            token = int(session.next_logits([token]).argmax())
        return prefilled - start, perf_counter() - prefilled

    return time_forward


if __name__ == "__main__":
    mode, bundle, threads = sys.argv[1:]
    load = load_engine if mode == "answer" else load_model
    serve(lambda: load(bundle, int(threads)))
