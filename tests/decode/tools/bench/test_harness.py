import json

import pytest

from edge_decode.tools.bench.harness import (
    EngineContender,
    TimedAnswer,
    TimingSample,
    compare,
    group_samples,
    summarize,
)
from edge_decode.tools.bench.tasks import Task, make_object_schema
from tests.decode.scripted import script


class RecordingContender:
    """A contender that records its requests, and returns each one's index as `tokens`."""

    def __init__(self):
        self.requests = []

    def answer(self, task):
        self.requests.append(task)
        return TimedAnswer("{}", 1.0, len(self.requests) - 1, 1, 0)


@pytest.fixture
def compared():
    workloads = {
        "one schema": [Task("same", f"a{i}", {}, {}) for i in range(4)],
        "own schemas": [Task(f"tool {i}", f"b{i}", {"const": i}, {}) for i in range(4)],
    }
    engines = {name: RecordingContender() for name in "xyz"}
    return engines, list(compare(engines, workloads, pause=0))


def test_new_is_unseen_and_fixed_follows_another_text(compared):
    engines, samples = compared
    assert len(samples) == 3 * 8
    for sample in samples:
        task, earlier = sample.task, engines[sample.engine].requests[: sample.reply.tokens]
        assert task.text not in [each.text for each in earlier]
        if sample.mode == "new":
            assert task.system[0] not in [each.system[0] for each in earlier]
            assert json.dumps(task.schema) not in [json.dumps(each.schema) for each in earlier]
        else:
            assert (earlier[-1].system, earlier[-1].schema) == (task.system, task.schema)


def test_engines_get_the_same_requests_in_rotating_order(compared):
    engines, samples = compared
    assert engines["x"].requests == engines["y"].requests == engines["z"].requests
    assert "".join(s.engine for s in samples if s.mode == "new") == "xyzyzxzxyxyz"
    assert [len(group) for group in group_samples(samples)] == [2] * 12


def test_summary_figures():
    task = Task("", "", {}, {"a": [1], "b": [2]})
    texts = ['{"a": 1, "b": 2}'] * 7 + ['{"a": 1, "b": 0}'] * 14
    samples = [
        TimingSample("w", "new", "x", task, TimedAnswer(text, seconds, 10, seconds % 2, 0))
        for seconds, text in enumerate(texts)
    ]
    cells = ("10000", "19000", "10.0", "0.5", "7 of 21", "67%")
    assert summarize(samples).format_cells() == cells


def test_a_declined_answer_is_timed_and_marked(tiny, monkeypatch):
    script(monkeypatch, tiny, '{"n": 240}', longest=1)
    task = Task("Count.", "240", make_object_schema(n={"type": "integer", "maximum": 180}), {}, 32)
    declined = EngineContender(tiny).answer(task)
    assert (declined.text, declined.declined) == ("", True) and declined.seconds > 0
    forced = EngineContender(tiny, decline=False).answer(task)
    assert json.loads(forced.text)["n"] <= 180 and not forced.declined


def test_a_cut_answer_is_timed_and_not_completed(tiny, monkeypatch):
    whole = json.dumps({"s": "abcdefghijklmnopqrstuvwxyz0123456789"})
    script(monkeypatch, tiny, whole, longest=1)
    task = Task("Spell.", "go", make_object_schema(s={"type": "string"}), {}, 20)
    cut = EngineContender(tiny).answer(task)
    assert cut.text and whole[:-2].startswith(cut.text) and not cut.declined
