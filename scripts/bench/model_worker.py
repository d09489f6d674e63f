"""One engine of model_speed.py, in a process of its own. Each line in is a request, greedy.

Each line out has the seconds to the first token, and the seconds of the steps after it.
"""

import json
import sys
import time
from collections.abc import Callable
from functools import partial

Stages = tuple[Callable[[], None], Callable[[], None]]
"""The prompt with its first token, and one further token."""

Engine = Callable[[list[int], int], Stages]


def ours(folder: str, threads: int) -> Engine:
    from edge_decode.bundle import Bundle
    from edge_decode.session import Session

    session = Session(Bundle.open(folder), "cpu", threads)

    def begin(prompt: list[int], steps: int) -> Stages:
        session.trim(0)
        pending = list(prompt)

        def step() -> None:
            pending[:] = [int(session.forward(pending).argmax())]

        return step, step

    return begin


def genai(folder: str, threads: int) -> Engine:
    import onnxruntime_genai as og
    from peers.genai_worker import load

    model = load(folder, threads)

    def first(generator: og.Generator, prompt: list[int]) -> None:
        generator.append_tokens(prompt)
        generator.generate_next_token()

    def begin(prompt: list[int], steps: int) -> Stages:
        # Its cache is no larger than this request needs, and is allocated outside the timing.
        length = len(prompt) + steps + 2
        parameters = og.GeneratorParams(model)
        parameters.set_search_options(do_sample=False, min_length=length, max_length=length)
        generator = og.Generator(model, parameters)
        return partial(first, generator, prompt), generator.generate_next_token

    return begin


def main() -> None:
    kind, folder, threads = sys.argv[1:]
    begin = {"ours": ours, "genai": genai}[kind](folder, int(threads))
    for line in sys.stdin:
        request = json.loads(line)
        prefill, step = begin(request["prompt"], request["steps"])
        start = time.perf_counter()
        prefill()
        middle = time.perf_counter()
        for _ in range(request["steps"]):
            step()
        print(json.dumps([middle - start, time.perf_counter() - middle]), flush=True)


if __name__ == "__main__":
    main()
