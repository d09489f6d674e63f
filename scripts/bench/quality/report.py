"""Stored answers judged, and set out as tables."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from itertools import product
from typing import get_args

from public_tasks import is_valid

from edge_decode.bench.summary import table
from edge_decode.bench.tasks import Json, is_right
from quality.cases import Case, Kind
from quality.intervals import Estimate, Field, auroc, difference, share
from quality.lenient import salvaged
from quality.recipes import BEST, DEFAULTS, PLAIN_MASK, PROMPT_ONLY, RECIPES
from quality.store import Answer, Store

Row = tuple[str, ...]


@dataclass(frozen=True)
class Verdict:
    is_valid: bool
    """As it was written, before any repair."""
    is_named: bool
    """Whether the tool or intent is the right one."""
    is_right: bool
    fields: Sequence[Field]


Verdicts = dict[str, dict[str, Verdict]]
"""By recipe, then by task."""


def judge(recipe: str, answer: Answer, case: Case) -> Verdict:
    is_free = recipe == PROMPT_ONLY
    value = (salvaged(answer.text, case) or {}) if is_free else json.loads(answer.text)
    expected = case.task.expected
    is_named = value.get(case.selector) in expected[case.selector]
    return Verdict(
        is_valid(answer.text, case.task.schema),
        is_named,
        is_right(value, expected),
        list(_fields(value, answer.confidence, case, is_named)) if answer.confidence else [],
    )


def report(store: Store, cases: Sequence[Case]) -> str:
    rates: list[Row] = [("Model", "Tasks", "Recipe", "n", "Valid", "Name", "Exact", "Gain")]
    targets: list[Row] = [("Model", "Tasks", "Comparison", "n", "Points")]
    areas: list[Row] = [("Model", "Tasks", "Recipe", "n", "Fields", "Right", "AUROC")]
    for model, kind in product(store.models(), get_args(Kind)):
        verdicts = _verdicts(store, model, [case for case in cases if case.kind == kind])
        for rows, make in ((rates, _rates), (targets, _targets), (areas, _areas)):
            rows += [(model, kind, *row) for row in make(verdicts)]
    return "\n\n".join(map(table, (rates, targets, areas)))


def _verdicts(store: Store, model: str, cases: Sequence[Case]) -> Verdicts:
    stored = {recipe: store.read(model, recipe) for recipe in RECIPES}
    return {
        recipe: {c.id: judge(recipe, answers[c.id], c) for c in cases if c.id in answers}
        for recipe, answers in stored.items()
    }


def _rates(verdicts: Verdicts) -> Iterator[Row]:
    for recipe, tasks in verdicts.items():
        if each := tasks.values():
            yield (
                recipe,
                str(len(each)),
                _percent(share([verdict.is_valid for verdict in each])),
                f"{sum(verdict.is_named for verdict in each) / len(each):.0%}",
                _percent(share([verdict.is_right for verdict in each])),
                "" if recipe == PLAIN_MASK else _paired(verdicts, recipe, PLAIN_MASK)[1],
            )


def _targets(verdicts: Verdicts) -> Iterator[Row]:
    for ours, theirs in ((DEFAULTS, PROMPT_ONLY), (BEST, PLAIN_MASK)):
        count, points = _paired(verdicts, ours, theirs)
        if count:
            yield f"{ours} over {theirs}", str(count), points


def _areas(verdicts: Verdicts) -> Iterator[Row]:
    for recipe, tasks in verdicts.items():
        answers = [verdict.fields for verdict in tasks.values() if verdict.fields]
        if area := auroc(answers):
            marks = [is_good for fields in answers for _, is_good in fields]
            figure = f"{area.value:.2f} ({area.low:.2f} to {area.high:.2f})"
            yield recipe, str(len(answers)), str(len(marks)), str(sum(marks)), figure


def _paired(verdicts: Verdicts, ours: str, theirs: str) -> tuple[int, str]:
    """How many tasks both recipes answered, and the first one's gain on them."""
    shared = verdicts[ours].keys() & verdicts[theirs].keys()
    if not shared:
        return 0, ""
    gain = difference(*([verdicts[name][i].is_right for i in shared] for name in (ours, theirs)))
    value, low, high = (round(100 * each) for each in astuple(gain))
    return len(shared), f"{value:+} ({low:+} to {high:+})"


def _fields(value: Json, leaves: dict[str, float], case: Case, is_named: bool) -> Iterator[Field]:
    """The name, where there was a choice, and each argument or slot with its weakest leaf."""
    root, given, expected = "", value, case.task.expected
    if case.tools:
        root, given, (expected,) = "/calls/0/arguments", value["arguments"], expected["arguments"]
    if len(case.tools) > 1:
        yield leaves["/calls/0/name"], is_named
    for key, each in given.items():
        own = [p for pointer, p in leaves.items() if f"{pointer}/".startswith(f"{root}/{key}/")]
        yield min(own), is_named and any(is_right(each, one) for one in expected.get(key, ()))


def _percent(estimate: Estimate) -> str:
    return f"{estimate.value:.0%} ({100 * estimate.low:.0f} to {100 * estimate.high:.0f})"
