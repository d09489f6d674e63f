"""Answers are scored against their labels, and each line is counted once."""

import json
from dataclasses import replace

import pydantic
import pytest

from edge_automata import Choice, JsonSchema, Regex, Tools
from edge_decode import GrammarError, RequestError
from edge_decode.examples.example import Example
from edge_decode.tools.eval_report import Share
from edge_decode.tools.evaluate import EvalRecord, build_report, evaluate, is_exact
from tests.decode.scripted import script


def call(name, **arguments):
    return {"calls": [{"name": name, "arguments": arguments}]}


PLAY = Example("Play some jazz by Monk", call("play", genre="jazz", artist="Monk"), 1)
OFF_TOPIC = Example("Nice day", None, 2)
RECORDS = [
    EvalRecord(PLAY, call("play", artist="monk", genre="jazz"), seconds=0.1),
    EvalRecord(PLAY, call("play", genre="jazz", artist="by Monk"), seconds=0.2),
    EvalRecord(PLAY, call("rate", genre="jazz"), seconds=0.3),
    EvalRecord(PLAY, declined=True, off_topic=True),
    EvalRecord(PLAY, declined=True),
    EvalRecord(PLAY, error="cut short", seconds=9),
    EvalRecord(OFF_TOPIC, {"text": "It is", "calls": []}),
    EvalRecord(OFF_TOPIC, call("play", genre="day")),
    EvalRecord(OFF_TOPIC, call("play")),
    EvalRecord(OFF_TOPIC, error="cut short"),
]


@pytest.mark.parametrize(
    ("value", "label", "expected"),
    [
        ({"a": "Oslo", "b": 5.0}, {"b": 5, "a": "OSLO"}, True),
        ({"a": None, "b": [{"c": None}]}, {"b": [{}]}, True),
        ({"text": "Sure", **call("a")}, call("a"), True),
        ({"text": "No", "calls": []}, None, True),
        ({"text": "a"}, {"text": "b"}, False),
        ({"a": None}, None, False),
        ({"a": 1, "b": 2}, {"a": 1}, False),
        (True, 1, False),
        ("5", 5, False),
        ([1, 2], [2, 1], False),
        (call("a"), call("b"), False),
    ],
)
def test_is_exact(value, label, expected):
    assert is_exact(value, label) is is_exact(label, value) is expected


def test_each_share_counts_its_own_lines():
    report = build_report(RECORDS)
    whole = (report.right, report.declined, report.wrong, report.errors)
    assert whole == tuple(Share(count, 10) for count in (2, 2, 4, 2))
    assert (report.exact, report.right_tool) == (Share(1, 6), Share(2, 6))
    assert (report.declined_as_off_topic, report.off_topic_declined) == (Share(1, 6), Share(1, 4))
    assert (report.median_seconds, report.p95_seconds) == pytest.approx((0.2, 0.29))


def test_f1_is_over_the_on_topic_lines():
    report = build_report(RECORDS)
    scores = {name: score.f1 for name, score in report.fields.items()}
    assert scores == {"play.artist": 2 / 8, "play.genre": 4 / 8, "rate.genre": 0}
    assert (report.all_fields.precision, report.all_fields.recall) == (3 / 5, 3 / 12)


def test_confusions_are_grouped_with_the_commonest_first():
    assert [(it.description, it.count) for it in build_report(RECORDS).confusions] == [
        ("an error instead of an answer", 2),
        ("off-topic input answered with play", 2),
        ("play.artist: wrong value", 1),
        ("rate instead of play", 1),
        ("play declined as off-topic", 1),
        ("play declined", 1),
    ]
    pairs = [("up", "down"), ("up", "down"), ("down", "down")]
    [swap] = build_report(EvalRecord(Example("a", it), got) for it, got in pairs).confusions
    assert swap.description == 'value: "down" instead of "up"'


@pytest.mark.parametrize(
    ("share", "interval"),
    [(Share(81, 263), (0.2553, 0.3662)), (Share(0, 20), (0, 0.1611)), (Share(0, 0), (0, 1))],
)
def test_the_interval_is_wilsons(share, interval):
    assert share.interval == pytest.approx(interval, abs=1e-4)


def test_a_limit_that_is_just_met_is_not_missed():
    report = build_report(RECORDS)
    assert report.find_misses(0.2, 0.4) == report.find_misses(None, None) == []
    assert len(report.find_misses(0.21, 0.39)) == 2


def test_the_report_prints_no_control_character():
    text = "a\x1b[2J\nb\x9b\u202e"
    report = build_report([EvalRecord(Example(text, {text: text}), {text: "c"})])
    assert all(line.isprintable() for line in str(report).split("\n"))
    assert r"a\x1b[2J\nb\x9b\u202e" in str(report)
    assert json.loads(json.dumps(report.to_json()))["confusions"][0]["count"] == 1


def test_an_empty_report_can_be_shown():
    assert (str(build_report([])), build_report([]).to_json()["right"]["share"]) == ("", None)


def test_evaluate_answers_each_example(tiny, monkeypatch):
    script(monkeypatch, tiny, "up")
    seen, examples = [], [Example("a", "up"), Example("b", "down"), Example("c", None)]
    report = evaluate(tiny, Choice(["up", "down"]), examples, progress=seen.append, decline=False)
    assert (report.right, report.wrong, report.right_tool) == (Share(1, 3), Share(2, 3), None)
    assert seen == report.records
    assert [record.seconds is None for record in seen] == [True, False, False]


def test_a_pydantic_value_is_compared_as_plain_data(tiny, monkeypatch):
    script(monkeypatch, tiny, '{"n": 4}')
    model = pydantic.create_model("Count", n=(int, ...))
    assert evaluate(tiny, model, [Example("4", {"n": 4})], describe=False).right.count == 1


def test_text_instead_of_a_call_is_a_refusal(tiny, monkeypatch):
    script(monkeypatch, tiny, "Hello")
    tools = Tools([{"name": "play", "parameters": {"type": "object", "properties": {}}}], "auto")
    report = evaluate(tiny, tools, [OFF_TOPIC, PLAY], describe=False, decline=False)
    assert (report.off_topic_declined, report.declined_as_off_topic) == (Share(1, 1), Share(1, 1))


@pytest.mark.parametrize(("refusal", "count"), [("It is off-topic.", 1), ("/n is too large.", 0)])
def test_a_refusal_says_whether_it_is_for_the_topic(tiny, monkeypatch, refusal, count):
    result = tiny.generate("a", Choice(["a"]), decline=False)
    declined = replace(result, value=None, finish_reason="declined", refusal=refusal)
    monkeypatch.setattr(tiny, "answer", lambda *_: declined)
    report = evaluate(tiny, Choice(["a"]), [Example("a", "a")])
    assert (report.declined.count, report.declined_as_off_topic.count) == (1, count)


def test_an_error_of_one_example_is_counted_and_one_of_all_is_raised(tiny, monkeypatch):
    script(monkeypatch, tiny, "a" * 50)
    examples = [Example("a", "a."), Example("long " * 9000, None)]
    report = evaluate(tiny, Regex(r"a+\."), examples, max_tokens=4, describe=False)
    assert (report.errors.count, report.right.count, report.wrong.count) == (2, 0, 0)
    with pytest.raises(RequestError, match="max_tokens"):
        evaluate(tiny, Regex("a"), examples, max_tokens=-1)
    with pytest.raises(GrammarError, match="give that list"):
        evaluate(tiny, JsonSchema({"type": "string", "x-edge-list": "rooms"}), examples)
