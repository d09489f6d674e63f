"""Times unconstrained prefill and decode against onnxruntime-genai.

    python scripts/bench/model_speed.py

The first run installs the peer and builds every model, under build/.
"""

import sys
from contextlib import ExitStack
from functools import partial
from statistics import median

import click
from contenders import genai
from contenders.install import DEFAULT_MODEL, EDGE_DECODE, HubModel
from contenders.worker import Worker
from tokenizers import Tokenizer

from edge_decode.tools.bench.device import describe_processor
from edge_decode.tools.bench.harness import format_table, interleave
from edge_decode.tools.qualify.agreement import read_sample_text
from edge_devices import get_default_threads

PEER_BLOCKS = (genai.DEFAULT_BLOCK, 64)  # larger blocks can be faster, and keep fewer top-1 tokens
CONTEXTS = (200, 1000)
STEPS = 32
PHASES = ("prefill", "decode")

Round = dict[str, dict[str, float]]
"""Tokens a second on one prompt, by engine and then by phase."""


def measure_prompt(worker: Worker, prompt: list[int]) -> dict[str, float]:
    prefill, decode = worker.ask(prompt=prompt, steps=STEPS)
    return {"prefill": len(prompt) / prefill, "decode": STEPS / decode}


def format_row(phase: str, context: int, rounds: list[Round], names: list[str]) -> list[str]:
    """Formats the median rates, and each round's ratio to the peer with the higher median."""
    medians = {name: median(each[name][phase] for each in rounds) for name in names}
    peer = max((name for name in names if name != EDGE_DECODE), key=medians.__getitem__)
    ratios = [each[EDGE_DECODE][phase] / each[peer][phase] for each in rounds]
    return [
        f"{phase}, context {context}",
        *(f"{rate:.0f}" for rate in medians.values()),
        f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
    ]


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--model", "name", default=DEFAULT_MODEL, help="Its name on the Hugging Face Hub.")
@click.option("--threads", type=click.IntRange(min=1), default=get_default_threads())
@click.option("--rounds", type=click.IntRange(min=1), default=7)
def main(name: str, threads: int, rounds: int) -> None:
    model = HubModel(name)
    own = Worker(sys.executable, "contenders.edge_worker", "forward", model.export(), threads)
    workers = {EDGE_DECODE: own} | {
        f"genai, blocks of {block}": genai.make_worker("forward", model, threads, block)
        for block in PEER_BLOCKS
    }
    tokenizer = Tokenizer.from_file(str(model.download() / "tokenizer.json"))
    tokens = tokenizer.encode(read_sample_text() * 4).ids
    prompts = [tokens[:context] for context in CONTEXTS]
    with ExitStack() as stack:
        runs = {key: partial(measure_prompt, stack.enter_context(w)) for key, w in workers.items()}
        _warm_up, *results = interleave(runs, [prompts[0], *prompts * rounds])

    names = list(workers)
    rows = [
        format_row(phase, context, results[index :: len(CONTEXTS)], names)
        for phase in PHASES
        for index, context in enumerate(CONTEXTS)
    ]
    print(f"{name}, int8, threads: {threads}, rounds: {rounds}, {describe_processor()}\n")
    print(format_table([["Tokens a second", *names, "Ratio to the faster peer (range)"], *rows]))


if __name__ == "__main__":
    main()
