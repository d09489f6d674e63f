"""The engines on the same schemas, taking turns, and the table of their times."""

import json
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from edge_automata import Vocabulary
from scoring.cases import Case
from scoring.peers import OURS, PEERS, version_of
from scoring.results import Result
from scoring.supervisor import Supervisor


class Lane(NamedTuple):
    """Each has a process of its own, so that one way to compile warms no cache for the other."""

    engine: str
    precompute: bool


_FULL, _LAZY = Lane(OURS, True), Lane(OURS, False)
_LLGUIDANCE, _XGRAMMAR = Lane("llguidance", False), Lane("xgrammar", True)
_LANES = (_FULL, _LAZY, _LLGUIDANCE, _XGRAMMAR)

Heat = dict[Lane, Result]


def race(cases: list[Case], folder: str, timeout: float) -> list[Heat]:
    vocabulary = Vocabulary.load(folder)
    heats = []
    with ExitStack() as stack:
        workers = {
            lane: stack.enter_context(Supervisor(lane.engine, folder, timeout, "scoring.timer"))
            for lane in _LANES
        }
        for case in tqdm(cases, disable=None):
            instances = [
                vocabulary.encode(json.dumps(test["data"], ensure_ascii=False))
                for test in case.tests
                if test["valid"]
            ]
            heats.append(
                {
                    lane: worker.score(case.schema, lane.precompute, instances)
                    for lane, worker in workers.items()
                }
            )
    return heats


def print_race(heats: list[Heat]) -> None:
    shared = [heat for heat in heats if all(it["outcome"] == "timed" for it in heat.values())]
    steps = _shared_steps(shared)
    print(f"{len(shared)} of {len(heats)} schemas and {len(steps[_FULL]):,} tokens, which all take")
    for lane in (_FULL, _LLGUIDANCE, _XGRAMMAR):
        outcomes = [heat[lane]["outcome"] for heat in heats]
        failed, late = outcomes.count("crash"), outcomes.count("timeout")
        print(f"{lane.engine} {version_of(lane.engine)}: {failed} refused, {late} timed out")
    print(f"\n| Measure | {' | '.join((OURS, *PEERS))} | Times as fast as the faster peer |")
    print("|---" * 5 + "|")
    for ours, name in ((_FULL, "Mask and advance"), (_LAZY, "The same without `precompute`")):
        times = [steps[lane] / 1e3 for lane in (ours, _LLGUIDANCE, _XGRAMMAR)]
        _print_row(f"{name}, mean, µs", [each.mean() for each in times])
        for share in (50, 99):
            _print_row(f"{name}, p{share}, µs", [np.percentile(each, share) for each in times])
    for name, key, lanes in (
        ("Full compile", "compile", (_FULL, None, _XGRAMMAR)),
        ("First mask", "first_mask", (_LAZY, _LLGUIDANCE, _XGRAMMAR)),
    ):
        for share in (50, 90):
            figures = [
                lane and np.percentile([heat[lane][key] / 1e6 for heat in shared], share)
                for lane in lanes
            ]
            _print_row(f"{name}, p{share}, ms", figures)


def _shared_steps(heats: list[Heat]) -> dict[Lane, np.ndarray]:
    steps: dict[Lane, list[int]] = {lane: [] for lane in _LANES}
    for heat in heats:
        for instance in zip(*(heat[lane]["steps"] for lane in _LANES), strict=True):
            if None not in instance:
                for lane, times in zip(_LANES, instance, strict=True):
                    steps[lane] += times
    return {lane: np.array(times) for lane, times in steps.items()}


def _print_row(name: str, figures: list[float | None]) -> None:
    ours, *peers = (figure for figure in figures if figure is not None)
    cells = ["" if figure is None else f"{figure:,.1f}" for figure in figures]
    print(f"| {name} | {' | '.join(cells)} | {min(peers) / ours:.2f} |")
