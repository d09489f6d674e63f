"""Stop strings, in whole answers and in streams."""

import random
import re

import pytest

from edge_automata import Choice, Gbnf, JsonSchema, Regex, Template, Tools
from edge_decode import Sampling
from tests.decode.scripted import script

NUMBER = JsonSchema({"type": "number"})
CALLS = Tools([{"name": "go"}], "auto", parallel=True)
CALL = '{"name": "go", "arguments": {}}'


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
        (None, "It is 12.5 kg. So", ".", "It is 12.5 kg"),
        (None, "It is 12. So", ".", "It is 12"),
        (None, "It is 12.", ".", "It is 12"),
        (None, "1,500 at 7:30, or", [",", ":"], "1,500 at 7:30"),
        (None, "1 2 15 5 6", "5", "1 2 15 "),
        (Regex(r"[a-z]{3}[. a-z]*"), "aaa.b.c. d", ".", "aaa.b.c"),
        (Regex(r"[a-z]{3}[\n a-z]*"), "aaa b\nc", "\n", "aaa b"),
        (Regex(r"(.{2})+"), "x----b", "--", "x-"),
        (Regex(r"[0-9]+(\.[0-9]+)*"), "1.20.3", ".", "1.20.3"),
        (Gbnf('root ::= [a-z]+ ("." [a-z]+)* "."?'), "example.com.", ".", "example.com"),
        (JsonSchema({"type": "string"}), '"a.b"', [".", '"'], '"a.b"'),
        (NUMBER, "12.5", ".", "12.5"),
        (NUMBER, "12.55", "5", "12.55"),
        (NUMBER, "3e-5", "e", "3e-5"),
        (NUMBER, "1500", "0", "1500"),
        (JsonSchema({"type": "number"}, "flexible"), "12.5\n ", [".", "\n"], "12.5"),
        (Choice(["on", "on, or off"]), "on, or off", "or", "on, or off"),
        (Choice(["on", "on, or off"]), "on, or off", ", or", "on, or off"),
        (Template("n={n:number}"), "n=12.5", ".", "n=12.5"),
        (Template("in {city:New|New York}"), "in New York", " ", "in New York"),
        (Template("say {it:text}"), "say 1.5. No", ".", "say 1.5"),
        (Template("to {it}"), "to a@b.se. No", ".", "to a@b.se"),
        (Regex("ö(.ö)?"), "ö.ö", ".", "ö.ö"),
        (Regex("中(。文)?"), "中。文", "。", "中"),
        (None, "3e-5 - no", "-", "3e-5 "),
        (CALLS, "no\nmore", "\n", "no"),
        (CALLS, f"{CALL}\n{CALL}", "\n", f"{CALL}\n{CALL}"),
    ],
)
def test_a_stop_acts_only_where_the_grammar_may_end_and_never_within_a_value(
    tiny, monkeypatch, grammar, said, stop, expected, longest
):
    script(monkeypatch, tiny, said, longest=longest)
    request = ("x", grammar, 80, Sampling(stop=stop), False)
    result = tiny.generate(*request)
    assert (result.text, result.finish_reason) == (expected, "stop")
    assert "".join(tiny.stream(*request)) == expected
    texts = [tiny.vocabulary.token_bytes[token] for token in result.token_ids]
    assert b"".join(texts).startswith(expected.encode())
    assert not texts or len(b"".join(texts[:-1])) < len(expected.encode())


def test_forced_text_that_a_stop_takes_back_is_not_counted(tiny, monkeypatch):
    script(monkeypatch, tiny, "go, go away")
    result = tiny.generate("x", Regex("go(, go away)?"), sampling=Sampling(stop=", go a"))
    assert result.text == "go"
    assert result.stats.forced_tokens <= result.stats.output_tokens == 2


def test_an_answer_is_the_one_without_stops_up_to_the_first_that_may_act(tiny):
    pattern, draw, stopped = "(?:[t. ]{2}){1,8}", random.Random(0), 0
    bias = dict.fromkeys(tiny.vocabulary.end_tokens, -50)
    for seed in range(60):
        stops = ["".join(draw.choices(". ", k=draw.randint(1, 3))) for _ in range(3)]
        plain, stopping = (Sampling(3, seed, logit_bias=bias, stop=stop) for stop in ((), stops))
        whole = tiny.generate("x", Regex(pattern), 40, plain, False).text
        places = [
            (start + len(stop), start)
            for stop in stops
            for start in range(len(whole))
            if whole.startswith(stop, start) and re.fullmatch(pattern, whole[:start])
            if " " in stop or not whole.startswith(f"t{stop}t", start - 1)
        ]
        stopped += bool(places)
        expected = whole[: min(places)[1]] if places else whole
        assert "".join(tiny.stream("x", Regex(pattern), 40, stopping, False)) == expected
    assert stopped > 30
