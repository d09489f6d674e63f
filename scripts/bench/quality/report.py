"""Stores answers, judges them, and formats the tables."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, astuple, dataclass
from itertools import product
from pathlib import Path
from typing import get_args

from public_tasks import is_valid

from edge_decode.tools.bench.harness import format_table
from edge_decode.tools.bench.tasks import Json, is_right
from quality.cases import AccuracyCase, Kind
from quality.intervals import (
    Estimate,
    ScoredField,
    estimate_auroc,
    estimate_difference,
    estimate_share,
)
from quality.lenient import parse_leniently
from quality.recipes import BEST, DEFAULTS, PLAIN_MASK, PROMPT_ONLY, RECIPES, RecipeAnswer

Row = tuple[str, ...]


@dataclass(frozen=True)
class AnswerStore:
    """Saves each answer at once, so that a run can resume and a report needs no model."""

    folder: Path

    def list_models(self) -> list[str]:
        return sorted({file.parent.name for file in self.folder.glob("*/*.jsonl")})

    def read(self, model: str, recipe: str) -> dict[str, RecipeAnswer]:
        file = self._get_path(model, recipe)
        lines = file.read_text(encoding="utf-8").splitlines() if file.exists() else []
        return {
            answer.id: answer for answer in (RecipeAnswer(**json.loads(line)) for line in lines)
        }

    def add(self, model: str, recipe: str, answer: RecipeAnswer) -> None:
        file = self._get_path(model, recipe)
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("a", encoding="utf-8") as out:
            print(json.dumps(asdict(answer)), file=out)

    def _get_path(self, model: str, recipe: str) -> Path:
        return self.folder / model / f"{recipe}.jsonl"


@dataclass(frozen=True)
class AnswerVerdict:
    is_valid: bool
    """Whether the text matches the schema as it was written, before any repair."""
    is_named: bool
    """Whether the tool or intent is the right one."""
    is_right: bool
    fields: Sequence[ScoredField]


Verdicts = dict[str, dict[str, AnswerVerdict]]
"""Verdicts by recipe, and then by task."""


def judge(recipe: str, answer: RecipeAnswer, case: AccuracyCase) -> AnswerVerdict:
    is_free = recipe == PROMPT_ONLY
    value = (parse_leniently(answer.text, case) or {}) if is_free else json.loads(answer.text)
    expected = case.task.expected
    is_named = value.get(case.selector) in expected[case.selector]
    return AnswerVerdict(
        is_valid(answer.text, case.task.schema),
        is_named,
        is_right(value, expected),
        list(_score_fields(value, answer.confidence, case, is_named)) if answer.confidence else [],
    )


def format_report(store: AnswerStore, cases: Sequence[AccuracyCase]) -> str:
    rates: list[Row] = [("Model", "Tasks", "Recipe", "n", "Valid", "Name", "Exact", "Gain")]
    comparisons: list[Row] = [("Model", "Tasks", "Comparison", "n", "Points")]
    aurocs: list[Row] = [("Model", "Tasks", "Recipe", "n", "Fields", "Right", "AUROC")]
    for model, kind in product(store.list_models(), get_args(Kind)):
        verdicts = _judge_stored(store, model, [case for case in cases if case.kind == kind])
        for rows, make in (
            (rates, _format_rates),
            (comparisons, _format_comparisons),
            (aurocs, _format_aurocs),
        ):
            rows += [(model, kind, *row) for row in make(verdicts)]
    return "\n\n".join(map(format_table, (rates, comparisons, aurocs)))


def _judge_stored(store: AnswerStore, model: str, cases: Sequence[AccuracyCase]) -> Verdicts:
    stored = {recipe: store.read(model, recipe) for recipe in RECIPES}
    return {
        recipe: {c.id: judge(recipe, answers[c.id], c) for c in cases if c.id in answers}
        for recipe, answers in stored.items()
    }


def _format_rates(verdicts: Verdicts) -> Iterator[Row]:
    for recipe, tasks in verdicts.items():
        if each := tasks.values():
            yield (
                recipe,
                str(len(each)),
                _format_percent(estimate_share([verdict.is_valid for verdict in each])),
                f"{sum(verdict.is_named for verdict in each) / len(each):.0%}",
                _format_percent(estimate_share([verdict.is_right for verdict in each])),
                "" if recipe == PLAIN_MASK else _compare_recipes(verdicts, recipe, PLAIN_MASK)[1],
            )


def _format_comparisons(verdicts: Verdicts) -> Iterator[Row]:
    for recipe, baseline in ((DEFAULTS, PROMPT_ONLY), (BEST, PLAIN_MASK)):
        count, points = _compare_recipes(verdicts, recipe, baseline)
        if count:
            yield f"{recipe} over {baseline}", str(count), points


def _format_aurocs(verdicts: Verdicts) -> Iterator[Row]:
    for recipe, tasks in verdicts.items():
        answers = [verdict.fields for verdict in tasks.values() if verdict.fields]
        if area := estimate_auroc(answers):
            marks = [is_good for fields in answers for _, is_good in fields]
            figure = f"{area.value:.2f} ({area.low:.2f} to {area.high:.2f})"
            yield recipe, str(len(answers)), str(len(marks)), str(sum(marks)), figure


def _compare_recipes(verdicts: Verdicts, recipe: str, baseline: str) -> tuple[int, str]:
    """Returns how many tasks both recipes answered, and the first one's gain on them."""
    shared = verdicts[recipe].keys() & verdicts[baseline].keys()
    if not shared:
        return 0, ""
    gain = estimate_difference(
        *([verdicts[name][i].is_right for i in shared] for name in (recipe, baseline))
    )
    value, low, high = (round(100 * each) for each in astuple(gain))
    return len(shared), f"{value:+} ({low:+} to {high:+})"


def _score_fields(
    value: Json, leaves: dict[str, float], case: AccuracyCase, is_named: bool
) -> Iterator[ScoredField]:
    """Yields the tool name if there was a choice, and each argument with its lowest confidence."""
    root, given, expected = "", value, case.task.expected
    if case.tools:
        root, given, (expected,) = "/calls/0/arguments", value["arguments"], expected["arguments"]
    if len(case.tools) > 1:
        yield leaves["/calls/0/name"], is_named
    for key, each in given.items():
        own = [p for pointer, p in leaves.items() if f"{pointer}/".startswith(f"{root}/{key}/")]
        yield min(own), is_named and any(is_right(each, one) for one in expected.get(key, ()))


def _format_percent(estimate: Estimate) -> str:
    return f"{estimate.value:.0%} ({100 * estimate.low:.0f} to {100 * estimate.high:.0f})"
