"""Unconstrained prefill and decode, edge-decode against onnxruntime-genai, in one run.

    .venv/bin/python scripts/bench/model_speed.py [--model NAME] [--threads N] [--rounds N]

The first run installs the peer and builds every model, under build/.
"""

import argparse
import json
import os
import platform
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # the peer's processes inherit it

from huggingface_hub import snapshot_download
from tokenizers import Tokenizer

from edge_devices import default_threads
from edge_export import export_bundle

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
OURS = "edge-decode"
PEER_PACKAGES = ["torch==2.13.0", "transformers>=5,<6", "onnxruntime-genai==0.18.0", "onnx-ir"]
PEER_PACKAGES += ["onnx", "accelerate", "tqdm"]
PEER_OPTIONS = ["accuracy_level=4", "prune_lm_head=true", "hf_token=false"]
PEER_BLOCKS = (32, 64)  # its default, and a faster one that keeps fewer top-1 tokens
CONTEXTS = (200, 1000)
STEPS = 32
SETTLE_SECONDS = 0.1  # ONNX Runtime's threads spin for a while after a pass

Rates = dict[tuple[str, int], dict[str, list[float]]]
"""By phase and context, then by engine: tokens a second in each round."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--threads", type=int, default=default_threads())
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()

    patterns = ["*.json", "*.jinja", "merges.txt", "model*.safetensors"]
    source = Path(snapshot_download(args.model, allow_patterns=patterns))
    folder = BUILD / "bench" / args.model.replace("/", "--")
    # Exported for every run, so that the figures are those of the code as it stands.
    print(export_bundle(args.model, folder / OURS), file=sys.stderr)
    python = install_peer()
    engines = {OURS: (Path(sys.executable), "ours", folder / OURS)}
    for block in PEER_BLOCKS:
        built = build_peer(python, source, folder / f"genai-{block}", block)
        engines[f"genai, blocks of {block}"] = (python, "genai", built)

    text = (ROOT / "export/edge_export/check_text.txt").read_text(encoding="utf-8")
    tokens = Tokenizer.from_file(str(source / "tokenizer.json")).encode(text * 4).ids
    rates = measure(engines, tokens, args.threads, args.rounds)
    print(f"{args.model}, int8, threads: {args.threads}, rounds: {args.rounds}, {processor()}\n")
    print_table(rates, list(engines))


def install_peer() -> Path:
    """Its model builder needs transformers 5, and export needs 4."""
    home = BUILD / "peers" / "genai"
    python, stamp = home / "bin" / "python", home / "installed.json"
    if not stamp.exists() or json.loads(stamp.read_bytes()) != PEER_PACKAGES:
        print("Installing onnxruntime-genai", file=sys.stderr)
        run(sys.executable, "-m", "venv", home)
        run(python, "-m", "pip", "install", *PEER_PACKAGES)
        stamp.write_text(json.dumps(PEER_PACKAGES), encoding="utf-8")
    return python


def build_peer(python: Path, source: Path, output: Path, block: int) -> Path:
    options = [*PEER_OPTIONS, f"block_size={block}"]
    stamp = output / "built.json"
    if not stamp.exists() or json.loads(stamp.read_bytes()) != [PEER_PACKAGES, options]:
        print(f"Building {output.name}", file=sys.stderr)
        builder = ["-m", "onnxruntime_genai.models.builder", "-p", "int8", "-e", "cpu"]
        places = ["-i", str(source), "-o", str(output), "-c", str(output / "cache")]
        run(python, *builder, *places, "--extra_options", *options)
        stamp.write_text(json.dumps([PEER_PACKAGES, options]), encoding="utf-8")
    return output


def run(*command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr[-2000:]}")


def measure(
    engines: dict[str, tuple[Path, str, Path]], tokens: list[int], threads: int, rounds: int
) -> Rates:
    """The engines take turns, so that whatever else slows the machine slows them alike."""
    rates: Rates = {}
    script = Path(__file__).with_name("model_worker.py")
    with ExitStack() as stack:
        workers = []
        for name, (python, kind, folder) in engines.items():
            command = [str(part) for part in (python, script, kind, folder, threads)]
            pipe = subprocess.PIPE
            worker = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
            workers.append((name, stack.enter_context(worker)))
            ask(worker, tokens[: CONTEXTS[0]])  # warms it up
        for _ in range(rounds):
            for context in CONTEXTS:
                for name, worker in workers:
                    prefill, decode = ask(worker, tokens[:context])
                    for phase, rate in (("prefill", context / prefill), ("decode", STEPS / decode)):
                        rates.setdefault((phase, context), {}).setdefault(name, []).append(rate)
            workers.append(workers.pop(0))
    return rates


def ask(worker: "subprocess.Popen[str]", prompt: list[int]) -> list[float]:
    assert worker.stdin and worker.stdout
    time.sleep(SETTLE_SECONDS)
    print(json.dumps({"prompt": prompt, "steps": STEPS}), file=worker.stdin, flush=True)
    answer = worker.stdout.readline()
    if not answer:
        sys.exit(f"{worker.args!r} stopped")
    return list(json.loads(answer))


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


def processor() -> str:
    info = Path("/proc/cpuinfo")
    words = set(info.read_text(encoding="utf-8").split()) if info.exists() else set()
    features = [f for f in ("avx2", "avx_vnni", "avx512f", "avx512_vnni", "asimddp") if f in words]
    return " ".join([platform.machine(), *features])


if __name__ == "__main__":
    main()
