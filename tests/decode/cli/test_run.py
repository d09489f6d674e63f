"""`edge-decode run` gives what the library gives for the same options."""

import json
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from edge_automata import Regex, Vocabulary
from edge_decode import Sampling
from edge_decode.cli import main
from tests.decode.scripted import script

TOOLS = [{"name": name, "parameters": {"type": "object", "properties": {}}} for name in "ab"]
FILES = {
    "word.regex": "[a-z]{8}",
    "side.choices": "left\nright\nLeft",
    "room.json": '{"type": ["string", "null"], "x-edge-list": "rooms"}',
    "code.json": '{"type": "string", "x-edge-extract": true, "pattern": "^[0-9]+$"}',
    "n.json": '{"properties": {"n": {"type": "integer"}}, "required": ["n"]}',
    "own.tools.json": json.dumps(TOOLS),
    "age.template": "Age: {age:int}",
    "note.xsd": '<schema xmlns="http://www.w3.org/2001/XMLSchema">'
    '<element name="on" type="boolean"/></schema>',
    "rooms.txt": "\ufeffcafé \r\n\r\nhall\r\n",
    "many.choices": "\n".join(map(str, range(1001))),
    "none.txt": "",
    "checks.py": """
import pydantic

class Even(pydantic.BaseModel):
    n: int

    @pydantic.field_validator("n")
    @classmethod
    def even(cls, n):
        assert n % 2 == 0, "odd"
        return n

class Faulty(pydantic.BaseModel):
    n: int

    @pydantic.field_validator("n")
    @classmethod
    def known(cls, n):
        return {}[n]

def is_right(side):
    print("checking")
    return side == "right"

def broken(value):
    return {}[value]

async def later(value):
    return False

def f(n: int):
    return n * 2
""",
}
WORD = Regex("[a-z]{8}")


@pytest.fixture
def run(tiny_bundle, tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).write_bytes(text.encode())
    monkeypatch.chdir(tmp_path)

    def invoke(options, stdin=None):
        arguments = ["run", str(tiny_bundle), "--threads", "1", *options.split()]
        return CliRunner().invoke(main, arguments, stdin, catch_exceptions=False)

    yield invoke
    sys.modules.pop("checks", None)


@pytest.mark.parametrize(
    ("options", "sampling"),
    [
        ("--top-k 2", {"top_k": 2}),
        ("--top-p 0.3", {"top_p": 0.3}),
        ("--min-p 0.9", {"min_p": 0.9}),
        ("--repetition-penalty 0.01", {"repetition_penalty": 0.01}),
        ("--presence-penalty -9", {"presence_penalty": -9}),
        ("--frequency-penalty -2", {"frequency_penalty": -2}),
        ("--bias owl=9 --bias ==1", {"logit_bias": {"owl": 9, "=": 1}}),
        ("--bias-token 70=9", {"logit_bias": {70: 9}}),
    ],
)
def test_sampling(run, tiny, options, sampling):
    plain, expected = (
        tiny.generate("x", WORD, sampling=Sampling(1, 4, **each)).text for each in ({}, sampling)
    )
    result = run(f"x --grammar word.regex --temperature 1 --seed 4 {options}")
    assert result.stdout == expected + "\n" != plain + "\n"


@pytest.mark.parametrize(
    ("options", "scripted", "expected"),
    [
        ("--stop c --stop z", "abcd", "ab"),
        ("--stream --stop c", "aébcd", "aéb"),
        ("--grammar side.choices --ban left", "Left", "right"),
        ("--grammar side.choices --ban left --match-case", "Left", "Left"),
        ("--grammar side.choices --require gh", "left", "right"),
        ("--grammar room.json --list rooms=rooms.txt", '"café"', '"café"'),
        ("--grammar room.json --list rooms=rooms.txt --list rooms=none.txt", '"hall"', '"hall"'),
        ("--grammar room.json --list rooms=none.txt", '"hall"', "null"),
        ("--grammar age.template", "Age: 36", "Age: 36"),
        ("--grammar note.xsd", "<on>true</on>", "<on>true</on>"),
        ("--grammar own.tools.json --tool-choice auto", "Hello", "Hello"),
        ("--grammar own.tools.json --tool-choice b", "", '{"name": "b", "arguments": {}}'),
    ],
)
def test_constraints(run, tiny, monkeypatch, options, scripted, expected):
    script(monkeypatch, tiny, scripted)
    result = run(f"x --no-describe {options}")
    assert (result.stdout, result.stderr, result.exit_code) == (expected + "\n", "", 0)


def test_token_lists(run, tiny):
    a, b, c = tiny.vocabulary.encode("abc")
    result = run(
        f"x --grammar word.regex --allow-tokens {a},{b} --allow-tokens {c} --ban-tokens {a},{c}"
    )
    assert result.stdout == "bbbbbbbb\n"


def test_several_calls(run, tiny, monkeypatch):
    script(monkeypatch, tiny, '{"name": "a", "arguments": {}}\n{"name": "b", "arguments": {}}')
    for flag, names in (("", ["a"]), ("--parallel-calls", ["a", "b"])):
        record = json.loads(run(f"x --no-describe --grammar own.tools.json --json {flag}").stdout)
        assert [call["name"] for call in record["value"]["calls"]] == names


def test_the_whole_result_with_beams_and_confidence(run, tiny):
    expected = tiny.generate("x", WORD, beams=2, confidence=True)
    record = json.loads(run("x --grammar word.regex --beams 2 --confidence").stdout)
    assert (record["text"], record["token_ids"]) == (expected.text, expected.token_ids)
    assert record["confidence"] == pytest.approx(expected.confidence)
    assert record["score"] == pytest.approx(expected.score)
    assert record["stats"]["prompt_tokens"] == expected.stats.prompt_tokens
    line = json.loads(run("--jsonl --grammar word.regex --beams 2", "x").stdout)
    (other,) = line["alternatives"]
    assert other.keys() == {"value", "finish_reason", "score"}
    assert other["value"] == expected.alternatives[0].value
    assert "stats" in json.loads(run("--jsonl --json --grammar word.regex", "x").stdout)


def test_classify(run, tiny):
    expected = pytest.approx(tiny.classify("x", ["left", "right", "Left"]))
    assert json.loads(run("x --grammar side.choices --classify").stdout) == expected
    line = json.loads(run("--jsonl --grammar side.choices --classify", "x").stdout)
    assert line == {"line": 1, "value": expected, "finish_reason": "stop"}


def test_validation_by_a_function_or_a_model(run, tiny, monkeypatch):
    script(monkeypatch, tiny, "left", "right")
    options = "x --no-describe --grammar side.choices --validate checks:is_right"
    assert run(options).stdout == "right\n"
    refused = run(f"{options} --retries 0")
    assert (refused.stdout, refused.exit_code) == ("", 1)
    script(monkeypatch, tiny, '{"n": 1}', '{"n": 2}')
    assert run("x --no-describe --grammar checks:Even").stdout == '{"n": 2}\n'
    assert run("x --no-describe --grammar n.json --validate checks:Even").stdout == '{"n": 2}\n'


def test_a_validator_that_breaks_does_not_stop_the_filter(run):
    result = run("--jsonl --grammar side.choices --validate checks:broken", "a\nb\n")
    errors = [json.loads(line)["error"] for line in result.stdout.splitlines()]
    assert [error.startswith("checks:broken: failed with KeyError") for error in errors] == [1, 1]


def test_the_agent(run, tiny, monkeypatch):
    # The real system prompt does not fit the tiny model's context.
    monkeypatch.setattr("edge_decode.inputs.describe.describe_agent", lambda *_: "Act.")
    turn = 'Thought: t\nAction: {{"name": "{}", "arguments": {{{}}}}}'.format
    script(monkeypatch, tiny, turn("f", '"n": 21'), turn("finish", '"answer": "42"'))
    record = json.loads(run("--jsonl --agent checks:f", "x").stdout)
    step = {"thought": "t", "name": "f", "arguments": {"n": 21}, "observation": "42"}
    assert (record["value"], record["steps"], record["ran_out"]) == ("42", [step], False)
    result = run("x --agent checks:f --max-turns 2")
    assert (result.stdout, "last turn" in result.stderr) == ("42\n", True)


def test_a_deadline_and_a_cut_that_is_an_error(run):
    late = run("x --grammar word.regex --deadline 0")
    assert (late.stdout, late.exit_code, "deadline" in late.stderr) == ("\n", 3, True)
    line = json.loads(run("--jsonl --grammar word.regex --deadline 0", "x").stdout)
    assert line == {"line": 1, "value": None, "finish_reason": "deadline"}
    cut = run("x --max-tokens 0 --on-length error")
    assert (cut.stdout, cut.exit_code, "cut short" in cut.stderr) == ("", 1, True)


def test_dropped_characters_are_reported(run, tiny, monkeypatch):
    known = frozenset(tiny.vocabulary.token_bytes) - {b"\x04"}
    monkeypatch.setattr(Vocabulary, "_short_tokens", known)
    for mode in ("", "--classify"):
        result = run(f"a\x04 --grammar side.choices {mode}")
        assert (result.exit_code, "U+0004" in result.stderr) == (0, True)
    lines = run("--jsonl --grammar side.choices", "a\x04\nb").stdout.splitlines()
    assert [json.loads(line).get("dropped") for line in lines] == ["\x04", None]


def test_what_only_some_lines_can_answer_fails_line_by_line(run):
    first, second = map(
        json.loads, run("--jsonl --grammar code.json", "a\nb 42").stdout.splitlines()
    )
    assert ("error" in first, second["value"]) == (True, "42")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--grammar room.json", "give that list"),
        ("--grammar room.json --list rooms=absent.txt", "absent.txt: cannot be read"),
        ("--list rooms=rooms.txt", "no x-edge-list named 'rooms'"),
        ("--grammar side.choices --ban t", "ban"),
        ("--bias-token 999=1", "names token 999"),
        ("--bias a=nan", "logit_bias"),
        ("--ban-tokens 999", "999"),
        (f"--system {'s' * 400}", "context"),
        ("--tool-choice a", "need tools"),
        ("--grammar own.tools.json --tool-choice c", "'c'"),
        ("--grammar word.regex --classify", "needs labels"),
        ("--beams 2 --temperature 1", "beams"),
        ("--deadline nan", "deadline"),
        ("--validate checks.py", "module:name"),
        ("--validate checks:absent", "checks:absent: cannot be imported"),
        ("--validate checks:pydantic", "is a module"),
        ("--validate checks:later", "is async"),
        ("--grammar many.choices --classify", "1,001 labels"),
        ("--agent checks:broken", "annotate it"),
    ],
)
def test_what_would_fail_on_every_line_fails_once(run, options, message):
    result = run(f"--jsonl {options}", "a\nb\n")
    assert (result.exit_code, result.stdout) == (1, "")
    (line,) = result.stderr.splitlines()
    assert message in line


def test_a_list_that_is_not_utf8_is_named_with_its_line(run):
    Path("rooms.txt").write_bytes("hall\ncafé".encode("cp1252"))
    assert "rooms.txt: line 2: is not UTF-8" in run("x --list rooms=rooms.txt").stderr


@pytest.mark.parametrize(
    "options",
    [
        "--bias sea",
        "--bias-token sea=1",
        "--list rooms.txt",
        "--ban-tokens sea",
        "--top-p 2",
        "--stream --json",
        "--stream --beams 2",
        "--classify --ban a",
        "--agent checks:f --grammar word.regex",
        "--max-turns 2",
        "--retries 1",
    ],
)
def test_bad_usage(run, options):
    assert run(f"x {options}").exit_code == 2


@pytest.mark.parametrize(
    "data",
    [
        *("one two\nдва\n".encode(encoding) for encoding in ("utf-16", "utf-16-le", "utf-16-be")),
        "два\r\nthree".encode("utf-32"),
        "два\n".encode("utf-16-le"),
        b"\0\0\0\0kernel: up\n",
        b"\0",
        b"\x1a",
        b"\x1a\r\n",
        b"\x1b",
        b"\x1b\x1b\r\n",
        b" \x1b\t",
        b"\x1b\x1b\x1b\x07",
        "\x9b".encode(),
    ],
)
def test_a_line_that_is_not_text_gets_an_error_record(run, data):
    lines = run("--jsonl --grammar side.choices", data + b"\n\x1b[1mbold\x1b[0m\tand\x01 on\n")
    *refused, last = map(json.loads, lines.stdout.splitlines())
    assert refused
    assert all(record.keys() == {"line", "error"} for record in refused)
    assert (last["finish_reason"], lines.exit_code) == ("stop", 0)
    assert run("--grammar side.choices", data).exit_code == 1


def test_a_line_of_only_an_escape_gets_one_error_record_and_a_blank_line_none(run):
    lines = run("--jsonl --grammar side.choices", b"\x1b\n \t\n\x1b[31ma\n").stdout.splitlines()
    refused, answered = map(json.loads, lines)
    assert (refused["line"], "U+001B" in refused["error"]) == (1, True)
    assert (answered["line"], answered["finish_reason"]) == (3, "stop")


def test_a_model_given_as_the_grammar_runs_its_validators(run, tiny, monkeypatch):
    script(monkeypatch, tiny, '{"n": 3}', '{"n": 4}')
    refused = run("Hi --grammar checks:Even --no-describe --retries 0")
    assert (refused.exit_code, refused.stdout, "odd" in refused.stderr) == (1, "", True)
    assert run("Hi --grammar checks:Even --no-describe --stream").exit_code == 1
    retried = run("--jsonl --grammar checks:Even --no-describe", "Hi")
    assert json.loads(retried.stdout)["value"] == {"n": 4}


def test_a_fault_in_a_models_validator_fails_only_its_line(run, tiny, monkeypatch):
    script(monkeypatch, tiny, '{"n": 3}')
    lines = run("--jsonl --grammar checks:Faulty --no-describe", "a\nb").stdout.splitlines()
    assert ["checks:Faulty: failed with KeyError" in line for line in lines] == [True, True]
