"""The accuracy benchmark scores each kind of row by its own rule."""

import json
from importlib import import_module
from pathlib import Path

import pytest
from click.testing import CliRunner

from edge_decode import Engine
from tests.decode.scripted import script

SCRIPTS = Path(__file__).parents[2] / "scripts" / "bench"
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


def write_lines(file, *records):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(json.dumps(record) + "\n" for record in records))


@pytest.fixture
def measure(tiny_bundle, tmp_path, monkeypatch):
    """Runs the script with a model that always gives one answer, and returns the rows by name."""
    monkeypatch.syspath_prepend(SCRIPTS)
    generate = Engine.generate
    monkeypatch.setattr(  # a description would fill the tiny model's context
        Engine, "generate", lambda *given, **more: generate(*given, describe=False, **more)
    )

    def measure(answer, *options):
        script(monkeypatch, Engine.load(tiny_bundle, "cpu", 1), answer)
        arguments = [str(tmp_path), str(tiny_bundle), "--threads", "1", *options]
        result = CliRunner().invoke(import_module("accuracy").main, arguments)
        assert result.exit_code == 0, result.output
        table = [list(map(str.strip, it.split("|")[1:-1])) for it in result.stdout.splitlines()]
        return {row[0]: dict(zip(table[0], row, strict=True)) for row in table[2:]}

    return measure


def test_a_task_is_measured_on_a_sample_of_its_test_file(measure, tmp_path):
    write_lines(tmp_path / "tasks/count/count.json", SCHEMA)
    lines = ({"prompt": "It is 4", "value": {"n": n}} for n in (4, 5, 6))
    write_lines(tmp_path / "tasks/count/test.jsonl", *lines)
    [row] = measure('{"n": 4}', "--only", "count-untaught", "--sample", "2").values()
    assert (row["Task"], row["n"], row["Exact"][:5]) == ("count, untaught", "2", "50.0%")


def test_a_call_is_right_with_any_listed_value(measure, tmp_path):
    tools = [{"type": "function", "function": {"name": "f", "parameters": SCHEMA}}]
    answers = ({"name": "f", "arguments": {"n": listed}} for listed in ([3, 4], [5]))
    cases = ({"prompt": "It is 4", "tools": tools, "answer": answer} for answer in answers)
    write_lines(tmp_path / "tool_calls.jsonl", *cases)
    row = measure('{"name": "f", "arguments": {"n": 4}}', "--only", "calls")["tool calls"]
    assert (row["Exact"][:5], row["Right tool"]) == ("50.0%", "100%")


def test_any_answer_to_a_bent_prompt_is_wrong(measure, tmp_path):
    case = {"schema": SCHEMA, "lists": {}, "bent": "4", "control": "It is 4", "value": {"n": 4}}
    write_lines(tmp_path / "bent_values.jsonl", case)
    rows = measure('{"n": 4}', "--only", "bent")
    assert rows["bent values"]["Wrong"][:6] == rows["their controls"]["Right"][:6] == "100.0%"
