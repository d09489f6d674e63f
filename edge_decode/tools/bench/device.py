"""Measures a bundle on this device: load time, time to answer, memory and raw throughput."""

import platform
import re
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np

from edge_decode.bundle.reader import Bundle, StrPath
from edge_decode.engine import Engine
from edge_decode.inputs.chat import PromptEncoder
from edge_decode.model.loader import BundleSession, load_model_and_vocabulary
from edge_decode.tools.bench.harness import (
    SUMMARY_HEADINGS,
    EngineContender,
    TimingSummary,
    compare,
    format_table,
    group_samples,
    summarize,
    warm_up,
)
from edge_decode.tools.bench.tasks import Task

_VECTOR_FEATURES = (
    *("avx2", "avx_vnni", "avx512f", "avx512_vnni", "amx_int8"),
    *("asimd", "asimddp", "i8mm", "sve"),
)
_SWEEP_BYTES = 256 << 20
"""The buffer of the bandwidth test, several times the size of a processor's caches."""
_SWEEPS = 12
_PROMPT_TOKENS = 200
_DECODE_STEPS = 16
_ROUNDS = 3


@dataclass(frozen=True)
class Throughput:
    """The prefill and decode speed of the model alone, with no grammar and no drafts."""

    prompt_tokens: int
    prefill_tokens_per_second: float
    decode_tokens_per_second: float
    """Measured with one token in each forward pass, after the prompt."""
    weight_bytes: int
    memory_bytes_per_second: float | None
    """The bandwidth of main memory. None on a GPU, whose memory is not measured."""
    share_of_bandwidth: float | None

    def format_lines(self) -> list[str]:
        decode = f"Decode: {self.decode_tokens_per_second:.0f} tokens a second"
        if self.memory_bytes_per_second:
            decode += (
                f"; with {self.weight_bytes / 1e6:.0f} MB of weights that is "
                f"{self.share_of_bandwidth:.0%} of the memory's "
                f"{self.memory_bytes_per_second / 1e9:.1f} GB/s"
            )
        prefill = f"{self.prefill_tokens_per_second:.0f} tokens a second"
        return [f"Prefill of {self.prompt_tokens} tokens: {prefill}", decode]


def measure_throughput(bundle: Bundle, session: BundleSession) -> Throughput:
    """Times prefill and decode. This needs the KV cache, so drop the session's engine first."""
    length = min(_PROMPT_TOKENS, session.context // 2)
    prompt = [token % session.width for token in range(length)]
    prefills, steps = [], []
    for _ in range(_ROUNDS):
        session.trim(0)
        prefills.append(_time_forward(session, prompt))
        steps += [_time_forward(session, [token]) for token in prompt[:_DECODE_STEPS]]
    decode, plan = 1 / median(steps), session.choice.plan
    # Each decode step reads all the weights once.
    weights = sum(file.size for file in bundle.manifest.get_graph_files(plan.graph))
    bandwidth = measure_memory_bandwidth(plan.target.threads) if session.device == "cpu" else None
    share = decode * weights / bandwidth if bandwidth else None
    return Throughput(length, length / median(prefills), decode, weights, bandwidth, share)


def _time_forward(session: BundleSession, tokens: list[int]) -> float:
    start = perf_counter()
    session.next_logits(tokens)
    return perf_counter() - start


@dataclass(frozen=True)
class DeviceReport:
    """The report of `edge-decode bench`. Its field names are the keys of `--json`."""

    model: str
    device: str
    device_reason: str
    threads: int
    processor: str
    load_seconds: float
    first_answer_seconds: float
    """The time of a short first answer, which also loads the kernels."""
    peak_memory_bytes: int | None
    rates: Throughput
    workloads: list[TimingSummary]
    skipped: list[str]
    """The workloads that do not fit in the model's context."""

    def __str__(self) -> str:
        lines = [
            f"Model: {self.model}",
            f"Device: {self.device}, threads: {self.threads}, {self.processor}",
            self.device_reason,
            f"Load: {self.load_seconds:.2f} s",
            f"First answer after that: {self.first_answer_seconds:.2f} s",
            *self.rates.format_lines(),
        ]
        if self.peak_memory_bytes:
            lines.append(f"Peak memory: {self.peak_memory_bytes / 1e6:.0f} MB")
        if self.skipped:
            lines.append(f"Too long for this model's context: {', '.join(self.skipped)}")
        if rows := [(each.workload, each.mode, *each.format_cells()) for each in self.workloads]:
            lines += ["", format_table([("Workload", "System prompt", *SUMMARY_HEADINGS), *rows])]
        return "\n".join(lines)


def measure_device(
    path: Path,
    device: StrPath,
    threads: int | None,
    workloads: Mapping[str, Sequence[Task]],
    progress: Callable[[str], None],
) -> DeviceReport:
    """Loads the bundle at `path`, and times it on each workload that fits in its context."""
    progress("Loading")
    start = perf_counter()
    bundle = Bundle.open(path)
    # The steps of `Engine.load`, taken here because the session is also timed alone.
    session, vocabulary = load_model_and_vocabulary(bundle, device, threads)
    contender = EngineContender(Engine(bundle, session, vocabulary=vocabulary))
    load_seconds = perf_counter() - start
    first_answer = warm_up(contender)

    prompts = PromptEncoder(path, vocabulary)
    fitting = {
        name: tasks
        for name, tasks in workloads.items()
        if all(
            len(prompts.encode(t.text, t.system)) + t.max_tokens <= session.context for t in tasks
        )
    }
    samples = []
    for sample in compare({"edge-decode": contender}, fitting):
        samples.append(sample)
        progress(f"Answer {len(samples)} of {sum(map(len, fitting.values()))}")
    del contender
    peak = read_peak_memory()  # before the bandwidth test allocates its buffer

    progress("Timing the model alone")
    return DeviceReport(
        model=bundle.manifest.model,
        device=session.device,
        device_reason=str(session.choice),
        threads=session.choice.plan.target.threads,
        processor=describe_processor(),
        load_seconds=load_seconds,
        first_answer_seconds=first_answer.seconds,
        peak_memory_bytes=peak,
        rates=measure_throughput(bundle, session),
        workloads=[summarize(group) for group in group_samples(samples)],
        skipped=[name for name in workloads if name not in fitting],
    )


def describe_processor() -> str:
    """Returns the CPU's name, and its instruction sets that matter for int8 matrix products."""
    info = _read_proc("cpuinfo")
    name = re.search(r"^model name\s*: (.+)$", info, re.MULTILINE)
    words = set(info.split())
    features = " ".join([platform.machine(), *(f for f in _VECTOR_FEATURES if f in words)])
    return f"{name[1]} ({features})" if name else features


def read_peak_memory(process: int | None = None) -> int | None:
    """Returns the peak resident bytes of a running process, by default this one. Linux only.

    `getrusage` cannot be used, because there a child inherits the peak of its parent.
    """
    peak = re.search(r"^VmHWM:\s*(\d+) kB", _read_proc(f"{process or 'self'}/status"), re.MULTILINE)
    return 1024 * int(peak[1]) if peak else None


def measure_memory_bandwidth(threads: int) -> float:
    """Returns the best rate, in bytes a second, at which `threads` threads read main memory."""
    parts = np.array_split(np.ones(_SWEEP_BYTES // 4, np.int32), threads)
    seconds = []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(_SWEEPS):
            start = perf_counter()
            list(pool.map(np.max, parts))  # vectorized, and releases the GIL
            seconds.append(perf_counter() - start)
    return _SWEEP_BYTES / min(seconds)


def _read_proc(name: str) -> str:
    file = Path("/proc", name)
    return file.read_text(encoding="utf-8", errors="replace") if file.exists() else ""
