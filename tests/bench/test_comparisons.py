"""The comparisons with peers, run with stand-ins for the peers, which are slow to install."""

import json
import os
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pytest

from edge_decode.tools.bench.harness import TimedAnswer
from edge_decode.tools.bench.tasks import Task, close_schema, make_object_schema

SCHEMA = close_schema(make_object_schema(n={"type": "integer"}))
TASKS = [Task("Count.", str(n), SCHEMA, {"n": [n]}) for n in range(6)]


@pytest.fixture
def load_script(monkeypatch):
    pytest.importorskip("huggingface_hub", reason="the scripts need the [export] extra")
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "scripts" / "bench")
    return import_module


def read_rows(table):
    head, _, *rows = ([it.strip() for it in line.split("|")[1:-1]] for line in table.splitlines())
    return [dict(zip(head, row, strict=True)) for row in rows]


class StandIn:
    """Copies the number in a task's text, unless that is one of `wrong`."""

    pid = os.getpid()

    def __init__(self, seconds=1.0, wrong=""):
        self.seconds, self.wrong, self.asked = seconds, wrong, []

    def answer(self, task):
        self.asked.append(task.text)
        text = '{"n": -1}' if task.text in self.wrong else f'{{"n": {task.text}}}'
        return TimedAnswer(text, self.seconds, 5, 5, 0)


def test_a_stopped_run_compares_the_tasks_that_all_answered(load_script, tmp_path, monkeypatch):
    script, file = load_script("time_to_answer"), tmp_path / "results.jsonl"
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # so that it is put back
    monkeypatch.setattr("edge_decode.tools.bench.harness.sleep", lambda seconds: None)
    times = {"slow": 0.9, "edge-decode": 0.1, "fast": 0.3}
    engines = {name: lambda _, it=it: nullcontext(StandIn(it)) for name, it in times.items()}
    lines = [json.dumps(it) + "\n" for it in script.measure(None, engines, {"w": TASKS}, 1)]
    file.write_text("".join(lines[:-2])[:-10])
    _, answers, starts = str(script.ComparisonResults.load(file)).split("\n\n")
    rows = read_rows(answers)
    assert [row["Right"] for row in rows] == ["2 of 2"] * 6
    assert [row["Ratio (90% interval)"] for row in rows] == ["3.00 (3.00 to 3.00)", "", ""] * 2
    assert [row["Engine"] for row in read_rows(starts)] == list(times)


def test_exact_calls_resume_and_are_compared_with_the_best_peer(load_script, tmp_path):
    script, tasks = load_script("exact_calls"), {task.text: task for task in TASKS}
    wrong, runs = {"llama.cpp": "012", "onnxruntime-genai": "01", "edge-decode": "134"}, {}
    for name, missed in wrong.items():
        engine, file = StandIn(wrong=missed), tmp_path / name
        script.answer_missing(engine, {"2": tasks["2"]}, file)
        script.answer_missing(engine, tasks, file)
        assert engine.asked == list("201345")
        runs[name] = script.read_answers(file)
    head, *rows = script.tabulate(runs, tasks)
    assert head[-1] == "Won, lost to onnxruntime-genai"
    assert [(row[1], row[-1]) for row in rows] == [
        ("3 of 6", "0, 1"),
        ("4 of 6", ""),
        ("3 of 6", "1, 2"),
    ]


def test_only_the_first_run_of_a_prompt_counts_as_a_prefill(load_script):
    script = load_script("model_speed")

    def make_round(prefill):
        rates = {"edge-decode": (prefill, 60), "a": (100, 50), "b": (200, 40)}
        return {name: script.Rates(*each) for name, each in rates.items()}

    rounds = [make_round(500), make_round(9e9), make_round(9e9)]
    *_, ratio, _, samples = read_rows(script.format_rates({200: [rounds]}, list(rounds[0])))
    assert (ratio["Prefill, 200"], ratio["Decode, 200"]) == ("2.50", "1.20")
    assert (samples["Prefill, 200"], samples["Decode, 200"]) == ("1", "3")


def test_batch_and_jsonl_get_the_same_requests_as_generate(load_script, tiny_bundle):
    script = load_script("throughput")
    schema = close_schema(make_object_schema(n={"enum": list(range(10))}))
    tasks = [Task("Count.", text, schema, {}, 32) for text in ("one", "two", "three")]
    engine = script.Engine.load(tiny_bundle, "cpu", 1)
    alone = [script.EngineContender(engine).answer(task) for task in tasks]
    setup = SimpleNamespace(bundle=SimpleNamespace(path=tiny_bundle), threads=1)
    for drained in (script.call_batch(engine, tasks), script.run_jsonl(setup, tasks)):
        assert [(it.text, it.tokens, it.declined) for it in drained.replies] == [
            (it.text, it.tokens, it.declined) for it in alone
        ]
