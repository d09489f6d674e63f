"""Unconstrained prefill and decode, edge-decode against onnxruntime-genai, in one run.

    python scripts/bench/model_speed.py

The first run installs the peer and builds every model, under build/.
"""

import statistics
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import click
from peers import genai
from peers.models import DEFAULT_MODEL, OURS, Model
from peers.worker import Worker, started
from tokenizers import Tokenizer

from edge_decode.bench.machine import processor
from edge_decode.bench.race import SETTLE_SECONDS
from edge_decode.qualifying.agreement import check_text
from edge_devices import default_threads

PEER_BLOCKS = (genai.DEFAULT_BLOCK, 64)  # larger blocks can be faster, and keep fewer top-1 tokens
CONTEXTS = (200, 1000)
STEPS = 32

Rates = dict[tuple[str, int], dict[str, list[float]]]
"""By phase and context, then by engine: tokens a second in each round."""


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--model", "name", default=DEFAULT_MODEL, help="Its name on the Hugging Face Hub.")
@click.option("--threads", type=click.IntRange(min=1), default=default_threads())
@click.option("--rounds", type=click.IntRange(min=1), default=7)
def main(name: str, threads: int, rounds: int) -> None:
    model = Model(name)
    engines = {OURS: (Path(sys.executable), "ours", model.export())}
    for block in PEER_BLOCKS:
        engines[f"genai, blocks of {block}"] = (
            genai.python(),
            "genai",
            genai.weights(model, block),
        )

    text = check_text()
    tokens = Tokenizer.from_file(str(model.download() / "tokenizer.json")).encode(text * 4).ids
    rates = measure(engines, tokens, threads, rounds)
    print(f"{name}, int8, threads: {threads}, rounds: {rounds}, {processor()}\n")
    print_table(rates, list(engines))


def measure(
    engines: dict[str, tuple[Path, str, Path]], tokens: list[int], threads: int, rounds: int
) -> Rates:
    """The engines take turns, so that whatever else slows the machine slows them alike."""
    rates: Rates = {}
    script = Path(__file__).with_name("model_worker.py")
    with ExitStack() as stack:
        workers = []
        for name, (python, kind, folder) in engines.items():
            worker = stack.enter_context(started(python, script, kind, folder, threads))
            workers.append((name, worker))
            ask(worker, tokens[: CONTEXTS[0]])  # warms it up
        for _ in range(rounds):
            for context in CONTEXTS:
                for name, worker in workers:
                    prefill, decode = ask(worker, tokens[:context])
                    for phase, rate in (("prefill", context / prefill), ("decode", STEPS / decode)):
                        rates.setdefault((phase, context), {}).setdefault(name, []).append(rate)
            workers.append(workers.pop(0))
    return rates


def ask(worker: Worker, prompt: list[int]) -> list[float]:
    time.sleep(SETTLE_SECONDS)
    return list(worker.ask(prompt=prompt, steps=STEPS))


def print_table(rates: Rates, names: list[str]) -> None:
    print(f"| Tokens a second | {' | '.join(names)} | Ratio to the faster peer (range) |")
    print("|---" * (len(names) + 2) + "|")
    for (phase, context), by_engine in sorted(rates.items()):
        medians = {name: statistics.median(by_engine[name]) for name in names}
        peer = max((name for name in names if name != OURS), key=medians.__getitem__)
        ratios = [a / b for a, b in zip(by_engine[OURS], by_engine[peer], strict=True)]
        cells = " | ".join(f"{medians[name]:.0f}" for name in names)
        ratio = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        print(f"| {phase}, context {context} | {cells} | {ratio} |")


if __name__ == "__main__":
    main()
