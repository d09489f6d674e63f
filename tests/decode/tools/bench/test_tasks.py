import json

import jsonschema
import pytest

from edge_decode.tools.bench.tasks import (
    close_schema,
    expect_exactly,
    is_right,
    make_object_schema,
    score_keys,
)
from edge_decode.tools.bench.workloads import build_workloads, make_extraction_tasks

EXPECTED = {"city": ["New York", "NYC"], "days": [3], "unit": ["celsius", ""]}


@pytest.mark.parametrize(
    ("text", "share"),
    [
        ('{"city": "new-york", "days": 3}', 1),
        ('{"city": "NYC", "days": 3.0, "unit": "Celsius"}', 1),
        ('{"city": "York", "days": 3}', 2 / 3),
        ('{"city": "NYC"}', 2 / 3),
        ('{"city": "NYC", "days": "3", "unit": "kelvin"}', 1 / 3),
        ('{"city": "NYC", "days": 3, "wind": 1}', 3 / 4),
        ('{"city": "NYC", "days": 3', 0),
        ("[]", 0),
    ],
)
def test_keys_are_judged_one_by_one(text, share):
    assert score_keys(text, EXPECTED) == pytest.approx(share)


def test_nested_values_must_match_in_order_length_and_type():
    expected = expect_exactly({"items": [{"n": 1}, {"n": 2}]})
    assert is_right({"items": [{"n": 1}, {"n": 2}]}, expected)
    for items in ([{"n": 2}, {"n": 1}], [{"n": 1}], [{"n": True}, {"n": 2}]):
        assert not is_right({"items": items}, expected)


def test_a_closed_schema_takes_no_undeclared_key_at_any_depth():
    schema = {
        "anyOf": [make_object_schema(items={"type": "array", "items": make_object_schema(n={})})]
    }
    validator = jsonschema.Draft202012Validator(close_schema(schema))
    assert validator.is_valid({"items": [{"n": {"free": 1}}]})
    assert not validator.is_valid({"items": [], "other": 1})
    assert not validator.is_valid({"items": [{"n": 1, "other": 1}]})


def _right_answer(expected):
    if isinstance(expected, dict):
        return {key: _right_answer(right[0]) for key, right in expected.items()}
    return [_right_answer(each) for each in expected] if isinstance(expected, list) else expected


def _leaves(value):
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return [leaf for part in parts for leaf in _leaves(part)]
    return [value]


@pytest.mark.parametrize("workload", build_workloads())
def test_each_built_in_answer_is_valid_and_stands_in_its_text(workload):
    for task in build_workloads()[workload]:
        answer = _right_answer(task.expected)
        jsonschema.validate(answer, task.schema)
        assert score_keys(json.dumps(answer), task.expected) == 1
        answer.pop("intent", None)
        assert all(str(leaf).lower() in task.text.lower() for leaf in _leaves(answer)), task.text


def test_extractions_are_seeded_and_distinct():
    assert make_extraction_tasks(20)[:5] == make_extraction_tasks(5)
    assert len({task.text for task in make_extraction_tasks(20)}) == 20
