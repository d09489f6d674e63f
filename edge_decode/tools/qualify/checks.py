"""Runs the checks of `edge-decode qualify` and then the benchmark, and builds the report."""

import contextlib
import platform
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from edge_automata import Vocabulary
from edge_decode.bundle.reader import Bundle, StrPath
from edge_decode.errors import DeviceError
from edge_decode.model.backends import Logits
from edge_decode.model.loader import BundleSession, open_reference_session
from edge_decode.model.selection import LoadPlan, list_load_plans
from edge_decode.tools.bench.device import DeviceReport, measure_device
from edge_decode.tools.bench.workloads import build_workloads
from edge_decode.tools.qualify.agreement import (
    MAX_SAMPLE_TOKENS,
    compare_logits,
    compare_pass_lengths,
    read_sample_text,
    score_in_mixed_passes,
)
from edge_decode.tools.qualify.placement import trace_placement
from edge_devices import ProviderError, import_onnxruntime
from edge_devices.machine import Machine, detect_machine
from edge_devices.nvidia import query_driver
from edge_devices.runtime import ORT_PROVIDER_NAMES

_START, _PASSES, _PARITY, _PLACEMENT = "start", "passes", "parity", "placement"
_SAME_WEIGHTS_PRECISION = "int8"
"""This precision's limits apply when both sides have the same weights, however coarse those are."""


@dataclass(frozen=True)
class QualifyCheck:
    name: str
    passed: bool
    detail: str


@dataclass(frozen=True)
class QualifyReport:
    """Everything that `qualify` found. The fields are the keys of its JSON."""

    passed: bool
    model: str
    machine: Machine
    versions: dict[str, str]
    checks: list[QualifyCheck]
    benchmark: DeviceReport | None
    """None after a failed check, because the speed of a wrong result is of no use."""

    def __str__(self) -> str:
        lines = [
            f"{'ok' if check.passed else 'FAILED':6} {check.name}: {check.detail}"
            for check in self.checks
        ]
        return "\n".join([*lines, "", str(self.benchmark)] if self.benchmark else lines)


def qualify(
    path: Path, device: StrPath, threads: int | None, progress: Callable[[str], None]
) -> QualifyReport:
    """Checks the bundle at `path` on a device, and benchmarks it if every check passes."""
    bundle = Bundle.open(path)
    checks = list(run_checks(bundle, device, threads, progress))
    passed = all(check.passed for check in checks)
    benchmark = None
    if passed:
        benchmark = measure_device(path, device, threads, build_workloads(), progress)
    machine = detect_machine(query_driver())
    return QualifyReport(passed, bundle.manifest.model, machine, _get_versions(), checks, benchmark)


def run_checks(
    bundle: Bundle, device: StrPath, threads: int | None, progress: Callable[[str], None]
) -> Iterator[QualifyCheck]:
    """Yields each check's outcome. A device error fails the check under way, and ends the run."""
    name = _START
    try:
        progress("Loading")
        session = BundleSession(bundle, device, threads)
        choice = session.choice
        yield QualifyCheck(name, not choice.is_fallback, str(choice))

        tokens = Vocabulary.load(bundle.path).encode(read_sample_text())
        tokens = tokens[: min(MAX_SAMPLE_TOKENS, session.context)]
        if session.device != "cpu":
            name = _PASSES
            progress("Comparing short passes with a long one")
            yield _check_passes(session, tokens)

        name = _PARITY
        progress("Comparing its logits with the CPU's")
        logits = score_in_mixed_passes(session, tokens)
        del session  # so that only one model is in memory at a time
        yield _check_parity(bundle, threads, tokens, logits, choice.plan)

        name = _PLACEMENT
        progress("Tracing its nodes")
        yield _check_placement(bundle, choice.plan)
    except (DeviceError, ProviderError) as error:
        yield QualifyCheck(name, False, str(error))


def _check_passes(session: BundleSession, tokens: list[int]) -> QualifyCheck:
    """Checks that short forward passes of each length give the logits of one long pass."""
    agreements = compare_pass_lengths(session, tokens)
    for length, agreement in agreements.items():
        if failure := agreement.describe_failure(_SAME_WEIGHTS_PRECISION):
            detail = f"Passes of {length} against a long one: {failure}."
            return QualifyCheck(_PASSES, False, detail)
    worst = max(agreements.values(), key=lambda agreement: agreement.kl)
    detail = f"The worst of {len(agreements)} lengths against a long pass: {worst}."
    return QualifyCheck(_PASSES, True, detail)


def _check_parity(
    bundle: Bundle, threads: int | None, tokens: list[int], logits: Logits, plan: LoadPlan
) -> QualifyCheck:
    """Checks the `logits` that `plan` gave against ONNX Runtime's for the bundle's CPU graph."""
    reference = list_load_plans(bundle, "cpu", threads)[0].graph
    agreement = compare_logits(open_reference_session(bundle, threads).score(tokens), logits)
    precisions = {reference.precision, plan.graph.precision}
    if precisions == {"int4"}:
        precisions = {_SAME_WEIGHTS_PRECISION}
    failure = agreement.describe_failure(*precisions)
    against = f"the CPU's {reference.precision} graph"
    if plan.target.provider == "cpu":
        against = "ONNX Runtime's operators" if plan.kernels else "the same graph in long passes"
    detail = f"Against {against} on {len(tokens)} tokens: {failure or agreement}."
    return QualifyCheck(_PARITY, failure is None, detail)


def _check_placement(bundle: Bundle, plan: LoadPlan) -> QualifyCheck:
    """Checks that every node that computes on floats runs on the plan's execution provider."""
    found = trace_placement(bundle, plan)
    detail = f"Nodes: {', '.join(f'{count} on {name}' for name, count in found.nodes.items())}."
    if found.misplaced:
        listed = ", ".join(f"{count} {operator}" for operator, count in found.misplaced.items())
        detail += f" Not on {plan.target.provider}, and so slow: {listed}."
    is_used = ORT_PROVIDER_NAMES[plan.target.provider] in found.nodes
    return QualifyCheck(_PLACEMENT, is_used and not found.misplaced, detail)


def _get_versions() -> dict[str, str]:
    versions = {name: version(name) for name in ("edge-decode", "numba", "numpy")}
    with contextlib.suppress(ProviderError):  # the start check has reported this already
        versions["onnxruntime"] = import_onnxruntime().__version__
    return {"python": platform.python_version(), **versions}
