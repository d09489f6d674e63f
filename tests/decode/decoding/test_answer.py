"""Stop strings, in whole answers and in streams."""

import random
import re

import pytest

from edge_automata import Choice, JsonSchema, Regex
from edge_decode import Sampling
from tests.decode.scripted import script


@pytest.mark.parametrize("longest", [1, 99])
@pytest.mark.parametrize(
    ("grammar", "said", "stop", "expected"),
    [
        (None, "in the end", "e e", "in th"),
        (None, "in the end", "h", "in t"),
        (None, "in the end", [" the", "h"], "in t"),
        (None, "in the end", ["he", "the"], "in "),
        (None, "in the end", "in", ""),
        (None, "in the end", "endless", "in the end"),
        (None, "aaab", "aab", "a"),
        (None, "né中文", "中", "né"),
        (Regex(r"\w\.\w\.\w[.a-z]*"), "a.b.c.d.e", ".", "a.b.c"),
        (Regex(r"(\w\w)+"), "xaaaab", "aa", "xa"),
        (JsonSchema({"type": "string"}), '"a.b"', [".", '"'], '"a.b"'),
        (JsonSchema({"type": "number"}), "12.5", ".", "12"),
        (JsonSchema({"type": "number"}), "12.5", "5", "12.5"),
        (Choice(["on", "on, or off"]), "on, or off", "or", "on, or off"),
        (Choice(["on", "on, or off"]), "on, or off", ", or", "on"),
    ],
)
def test_a_stop_acts_only_where_the_grammar_may_end(
    tiny, monkeypatch, grammar, said, stop, expected, longest
):
    script(monkeypatch, tiny, said, longest=longest)
    request = ("x", grammar, 40, Sampling(stop=stop), False)
    result = tiny.generate(*request)
    assert (result.text, result.finish_reason) == (expected, "stop")
    assert "".join(tiny.stream(*request)) == expected
    texts = [tiny.vocabulary.token_bytes[token] for token in result.token_ids]
    assert b"".join(texts).startswith(expected.encode())
    assert not texts or len(b"".join(texts[:-1])) < len(expected.encode())


def test_forced_text_that_a_stop_takes_back_is_not_counted(tiny, monkeypatch):
    script(monkeypatch, tiny, "go, go away")
    result = tiny.generate("x", Choice(["go", "go, go away"]), sampling=Sampling(stop=", go a"))
    assert result.text == "go"
    assert result.stats.forced_tokens <= result.stats.output_tokens == 2


def test_an_answer_is_the_one_without_stops_up_to_the_first_that_may_act(tiny):
    pattern, draw, stopped = "(?:[the ]{2})+", random.Random(0), 0
    bias = dict.fromkeys(tiny.vocabulary.end_tokens, -50)
    for seed in range(60):
        stops = ["".join(draw.choices("the ", k=draw.randint(1, 3))) for _ in range(3)]
        plain, stopping = (Sampling(3, seed, logit_bias=bias, stop=stop) for stop in ((), stops))
        whole = tiny.generate("x", Regex(pattern), 12, plain, False).text
        places = [
            (start + len(stop), start)
            for stop in stops
            for start in range(len(whole))
            if whole.startswith(stop, start) and re.fullmatch(pattern, whole[:start])
        ]
        stopped += bool(places)
        expected = whole[: min(places)[1]] if places else whole
        assert "".join(tiny.stream("x", Regex(pattern), 12, stopping, False)) == expected
    assert stopped > 30
