from itertools import zip_longest

import pytest

from edge_automata import Regex
from edge_decode import DeviceError, LengthError, RequestError, Sampling
from tests.decode.scripted import Trip, give_logits, script

NOTE = {
    "type": "object",
    "properties": {"to": {"type": "string"}, "days": {"type": "array"}},
    "required": ["to", "days"],
}
WORDS = Regex("[a-zé中😀]{12}")


def test_no_piece_splits_a_character(tiny, monkeypatch):
    script(monkeypatch, tiny, "é中😀a")
    assert list(tiny.stream("x")) == ["é", "中", "😀", "a"]


@pytest.mark.parametrize("grammar", [None, WORDS, NOTE])
def test_a_stream_gives_what_generate_gives(tiny, grammar):
    """Without a grammar, a random model writes broken UTF-8."""
    for seed in range(8):
        request = ("x", grammar, 30 + seed, Sampling(seed / 2, seed), False)
        stream, expected = (
            tiny.stream(*request, on_length="steer"),
            tiny.generate(*request, on_length="steer"),
        )
        pieces = list(stream)
        assert all(pieces)
        assert "".join(pieces) == stream.text == expected.text
        assert vars(stream.result) | {"stats": None} == vars(expected) | {"stats": None}


def test_partial_values_grow_to_the_value(tiny, monkeypatch):
    script(monkeypatch, tiny, '{"to": "Zoé", "days": [12, 3]}')
    stream = tiny.stream("x", NOTE, describe=False)
    assert stream.partial is None
    partials = [stream.partial for _ in stream]
    assert {"to": "Zo"} in partials
    assert {"to": "Zoé", "days": [12]} in partials
    assert partials[-1] == stream.result.value == {"to": "Zoé", "days": [12, 3]}


def test_streams_interleave_with_each_other_and_with_requests_and_can_be_dropped(tiny):
    requests = [(prompt * 9, WORDS, 60, Sampling(1, 5)) for prompt in ("one ", "two ", "three ")]
    alone = [tiny.generate(*request).text for request in requests]
    first, second = streams = [tiny.stream(*request) for request in requests[:2]]
    for _ in zip_longest(*streams):
        next(tiny.stream("dropped", WORDS))
        assert tiny.generate(*requests[2]).text == alone[2]
    assert [first.text, second.text] == alone[:2]


def test_the_model_works_only_while_a_piece_is_awaited(tiny, monkeypatch):
    prompts = script(monkeypatch, tiny, "abc")
    stream = tiny.stream("x")
    assert not prompts
    assert next(stream) == "a"
    assert stream.result.text == stream.text == "abc"


def test_an_answer_error_follows_the_last_piece_and_stays(tiny, monkeypatch):
    script(monkeypatch, tiny, "abc")
    stream = tiny.stream("x", max_tokens=2, on_length="error")
    assert [next(stream), next(stream)] == ["a", "b"]
    for read in (lambda: next(stream), lambda: stream.result):
        with pytest.raises(LengthError):
            read()


def test_a_stream_that_failed_has_no_result(tiny, monkeypatch):
    give_logits(monkeypatch, tiny, lambda prompt, written: float("nan"))
    stream = tiny.stream("x")
    with pytest.raises(DeviceError):
        next(stream)
    with pytest.raises(RequestError, match="no result"):
        _ = stream.result


def test_a_cancelled_stream_ends_on_a_whole_character(tiny, monkeypatch):
    script(monkeypatch, tiny, "中文字符")
    cancel = Trip(10**6)
    stream = tiny.stream("x", cancel=cancel)
    assert next(stream) == "中"
    cancel.left = 2
    assert (stream.result.text, stream.result.finish_reason) == ("中", "cancelled")


@pytest.mark.parametrize("keywords", [{"validate": bool}, {"beams": 2}, {"max_tokens": 1}])
def test_a_bad_request_fails_before_the_first_piece(tiny, keywords):
    with pytest.raises(RequestError):
        tiny.stream("x", WORDS, **keywords)
