import json
import random
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pytest
from scipy import stats

SCRIPTS = Path(__file__).parents[2] / "scripts" / "bench"
DIM = {"room": {"type": "string"}, "percent": {"type": "integer"}, "slowly": {"type": "boolean"}}
RIGHT = {"name": "dim", "arguments": {"room": "hall", "percent": 30}}


def tool(name, properties):
    parameters = {"type": "object", "properties": properties}
    return {"function": {"name": name, "description": "", "parameters": parameters}}


@pytest.fixture
def quality(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    names = ("cases", "intervals", "lenient", "recipes", "report")
    return SimpleNamespace(**{name: import_module(f"quality.{name}") for name in names})


@pytest.fixture
def cases(quality, tmp_path):
    call = {
        "id": "call",
        "prompt": "Dim the hall to 30",
        "tools": [tool("lock", {}), tool("dim", DIM)],
        "answer": {"name": "dim", "arguments": {"room": ["hall"], "percent": [30]}},
    }
    intent = {"id": "intent", "text": "Play Queen", "intent": "Play", "slots": {"artist": "Queen"}}
    (tmp_path / "tool_calls.jsonl").write_text(json.dumps(call))
    (tmp_path / "voice_intents.jsonl").write_text(json.dumps(intent))
    return {case.id: case for case in quality.cases.read_cases(tmp_path)}


@pytest.mark.parametrize(
    "text",
    [
        'Sure!\n```json\n{"name": "dim", "arguments": {"room": "hall", "percent": 30}}\n```',
        "{'name': 'dimm', 'parameters': {'room': ['hall'], 'percent': '30', 'slowly': None,}}",
        '{"dim": {"why": "asked", "room": "hall", "percent": 30',
        'Call dim("hall", percent=30) to do so.',
    ],
)
def test_the_lenient_parser_finds_a_call_that_is_there(quality, cases, text):
    assert quality.lenient.parse_leniently(text, cases["call"]) == RIGHT


def test_the_lenient_parser_invents_no_call(quality, cases):
    assert quality.lenient.parse_leniently("The hall is dark.", cases["call"]) is None


def test_only_an_answer_with_no_grammar_is_repaired(quality, cases):
    answer = quality.recipes.RecipeAnswer(
        "intent", '{"intent": "Play", "slots": {"artist": "queen"}}'
    )
    free = quality.report.judge("prompt-only", answer, cases["intent"])
    assert (free.is_valid, free.is_right) == (False, True)
    assert not quality.report.judge("defaults", answer, cases["intent"]).is_right


def test_each_field_is_paired_with_its_own_confidence(quality, cases):
    text = '{"name": "dim", "arguments": {"room": "hall", "percent": 3}}'
    leaves = {"name": 0.9, "arguments/room": 0.8, "arguments/percent": 0.1}
    answer = quality.recipes.RecipeAnswer(
        "call", text, {f"/calls/0/{k}": p for k, p in leaves.items()}
    )
    verdict = quality.report.judge("defaults", answer, cases["call"])
    assert verdict.fields == [(0.9, True), (0.8, True), (0.1, False)]


def test_auroc_is_the_statistic_of_mann_and_whitney(quality):
    draw = random.Random(0)
    right, wrong = ([round(draw.random() + lead, 1) for _ in range(12)] for lead in (0.3, 0))
    area = quality.intervals.estimate_auroc(
        [[(a, True), (b, False)] for a, b in zip(right, wrong, strict=True)]
    )
    assert area.value == pytest.approx(stats.mannwhitneyu(right, wrong).statistic / 144)
    assert area.low < area.value < area.high


def test_the_interval_of_a_paired_difference_covers_the_truth(quality):
    draw = random.Random(0)
    outcomes = [(True, False), (False, True), (True, True), (False, False)]
    samples = (draw.choices(outcomes, [0.2, 0.1, 0.3, 0.4], k=40) for _ in range(1000))
    gains = [
        quality.intervals.estimate_difference(*zip(*sample, strict=True)) for sample in samples
    ]
    assert 930 < sum(gain.low <= 0.1 <= gain.high for gain in gains) < 975
