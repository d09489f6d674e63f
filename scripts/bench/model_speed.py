"""Times prefill and decode of free text, against onnxruntime-genai, llama.cpp and OpenVINO GenAI.

Every engine is greedy, and decodes one token to a pass: edge-decode's drafts are off. Each prompt
is prefilled once, and then continued several times from the prefix cache. Run it on idle cores.

    python scripts/bench/model_speed.py [--bundle BUNDLE]
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from statistics import median
from typing import Any

import click
import numpy as np
from contenders import edge, genai, llama, openvino_peer
from contenders.install import EDGE_DECODE, Setup
from contenders.interface import FreeText, ProcessContender, Rates, Start
from options import COUNT, PEERS, SETUP_OPTIONS, declare_command, declare_list, open_setup
from tokenizers import Tokenizer

from edge_decode.inputs.chat import TemplateOptions
from edge_decode.tools.bench.device import measure_memory_bandwidth
from edge_decode.tools.bench.harness import format_table, interleave
from edge_decode.tools.qualify.agreement import read_sample_text

CONTEXTS = (200, 1000)
STEPS = 16
SETTINGS: dict[str, dict[str, Start]] = {
    # Larger blocks can be faster, and keep fewer top-1 tokens.
    genai.NAME: {f"blocks of {it}": partial(genai.start, block=it) for it in (32, 64)},
    llama.NAME: {
        f"flash attention {it}": partial(llama.start, settings=("--flash-attn", it))
        for it in ("on", "off")
    },
    openvino_peer.NAME: {"paged attention": openvino_peer.start},
}
"""The settings of each peer that may be the fastest at some phase or context."""

_SHIFT = 17
"""Each prompt starts this many tokens further into the text, so no cache has its prefix."""
_KV_BYTES = 2
"""The size of one number in edge-decode's KV cache."""

Round = dict[str, Rates]


def make_prompts(setup: Setup, lengths: list[int]) -> list[FreeText]:
    tokenizer = Tokenizer.from_file(str(setup.bundle.path / "tokenizer.json"))
    sample = tokenizer.encode(read_sample_text(), add_special_tokens=False).ids
    prompts = []
    for number, length in enumerate(lengths):
        text = tokenizer.decode(np.resize(np.roll(sample, -number * _SHIFT), length).tolist())
        tokens = setup.prompts.encode(text, None, TemplateOptions(is_raw=True))
        prompts.append(FreeText(text, tokens, STEPS))
    return prompts


def measure(
    setup: Setup, engines: Mapping[str, ProcessContender], prompts: int, repeats: int
) -> dict[int, list[list[Round]]]:
    """Returns the rates by context, prompt and repeat. Only a first repeat has a prefill."""
    runs = {name: engine.continue_text for name, engine in engines.items()}
    contexts = list(CONTEXTS) * prompts
    warm_up, *timed = make_prompts(setup, [CONTEXTS[0], *contexts])
    for run in runs.values():
        run(warm_up)
    rounds = interleave(runs, [prompt for prompt in timed for _ in range(repeats)])
    results: dict[int, list[list[Round]]] = {context: [] for context in CONTEXTS}
    for context in contexts:
        results[context].append([next(rounds) for _ in range(repeats)])
    return results


def format_rates(results: dict[int, list[list[Round]]], names: list[str]) -> str:
    """Formats the median rates, and each round's ratio to the peer with the highest median."""
    columns = [["Tokens a second", *names, "Ratio to the fastest peer", "Its quartiles", "Samples"]]
    for phase in Rates._fields:
        for context, prompts in results.items():
            rounds = [it for each in prompts for it in (each[:1] if phase == "prefill" else each)]
            rates = {name: [getattr(each[name], phase) for each in rounds] for name in names}
            best = max((it for name, it in rates.items() if name != EDGE_DECODE), key=median)
            low, middle, high = np.percentile(np.divide(rates[EDGE_DECODE], best), [25, 50, 75])
            ratio = (f"{middle:.2f}", f"{low:.2f} to {high:.2f}", str(len(rounds)))
            medians = (f"{median(each):.1f}" for each in rates.values())
            columns.append([f"{phase.capitalize()}, {context}", *medians, *ratio])
    return format_table(list(zip(*columns, strict=True)))


def count_bytes_read(setup: Setup, context: int) -> tuple[int, int]:
    """Returns the bytes of weights, and of KV cache, that edge-decode reads for a token."""
    manifest = setup.bundle.manifest
    graph = next(it for it in manifest.graphs if it.provider == "cpu")
    config = json.loads((setup.model.download() / "config.json").read_bytes())
    heads = config["num_attention_heads"]
    width = config.get("head_dim") or config["hidden_size"] // heads
    values = 2 * config["num_hidden_layers"] * config.get("num_key_value_heads", heads) * width
    weights = sum(file.size for file in manifest.get_graph_files(graph))
    return weights, values * _KV_BYTES * (context + STEPS // 2)


def describe_bandwidth(setup: Setup, results: dict[int, list[list[Round]]]) -> Iterator[str]:
    bandwidth = measure_memory_bandwidth(setup.threads)
    yield f"The same threads read main memory at {bandwidth / 1e9:.1f} GB/s."
    for context, prompts in results.items():
        rate = median(each[EDGE_DECODE].decode for rounds in prompts for each in rounds)
        weights, cache = count_bytes_read(setup, context)
        yield (
            f"At context {context}, {EDGE_DECODE} reads {weights / 1e6:.0f} MB of weights and "
            f"{cache / 1e6:.0f} MB of KV cache a token: {rate * (weights + cache) / bandwidth:.0%} "
            "of that."
        )


@declare_command(__doc__, *SETUP_OPTIONS, declare_list("--peers", PEERS))
@click.option("--rounds", type=COUNT, default=3, help="Prompts of each length.")
@click.option("--repeats", type=COUNT, default=10, help="Times that each prompt is continued.")
def main(peers: list[str], rounds: int, repeats: int, **given: Any) -> None:
    setup = open_setup(**given)
    with ExitStack() as stack:
        engines: dict[str, ProcessContender] = {
            EDGE_DECODE: stack.enter_context(edge.start(setup, drafts=False))
        }
        for peer in peers:
            for setting, start in SETTINGS[peer].items():
                engines[f"{peer}, {setting}"] = stack.enter_context(start(setup))
        results = measure(setup, engines, rounds, repeats)
    click.echo(f"{setup}\n\n{format_rates(results, list(engines))}\n")
    click.echo("\n".join(describe_bandwidth(setup, results)))


if __name__ == "__main__":
    main()
