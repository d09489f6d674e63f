from fractions import Fraction
from threading import Event

import numpy as np
import pytest

from edge_automata import Choice
from edge_decode import RequestError, Sampling


@pytest.mark.parametrize(
    ("keyword", "remedy"),
    [("temperature", r"sampling=Sampling\(temperature="), ("schema", "any of: prompt, grammar")],
)
@pytest.mark.parametrize(
    ("method", "prompt"), [("generate", "x"), ("stream", "x"), ("batch", ["x"])]
)
def test_an_unknown_keyword_gets_a_remedy_and_is_a_type_error(
    tiny, method, prompt, keyword, remedy
):
    with pytest.raises(RequestError, match=remedy) as caught:
        getattr(tiny, method)(prompt, **{keyword: 1})
    assert isinstance(caught.value, TypeError)


def test_the_class_of_an_event_is_no_event(tiny):
    with pytest.raises(RequestError, match="cancel is <class"):
        tiny.generate("x", cancel=Event)


@pytest.mark.parametrize("deadline", [10**400, Fraction(10**400)], ids=["int", "fraction"])
def test_a_deadline_beyond_any_float_never_comes(tiny, deadline):
    assert tiny.generate("x", Choice(["a"]), deadline=deadline).value == "a"
    assert tiny.stream("x", Choice(["a"]), deadline=deadline).result.value == "a"
    assert tiny.classify("x", ["a"], deadline=deadline) == {"a": 1}


def test_a_narrow_deadline_does_not_round_the_clock(tiny, monkeypatch):
    monkeypatch.setattr("edge_decode.cancellation.perf_counter", lambda: 1e8)
    assert tiny.generate("x", Choice(["a"]), deadline=np.float32(1)).value == "a"
    assert tiny.classify("x", ["a"], deadline=np.float32(1)) == {"a": 1}


def test_a_narrow_budget_does_not_overflow(tiny):
    assert tiny.generate("ab " * 25, Choice(["a"]), max_tokens=np.int8(3)).value == "a"


@pytest.mark.parametrize(
    "number", [-(10**400), -(10**5000), Fraction(-(10**400))], ids=["long", "longer", "fraction"]
)
def test_a_vast_number_is_refused_by_name(tiny, number):
    for name in ("max_tokens", "deadline", "retries", "beams"):
        with pytest.raises(RequestError, match=f"^{name} is .*Give"):
            tiny.generate("x", **{name: number})
    for name in ("temperature", "top_k", "top_p", "min_p", "presence_penalty"):
        with pytest.raises(RequestError, match=f"^{name} is .*Give"):
            Sampling(**{name: number})
    for bias in ({1: number}, {-number: 1}):
        with pytest.raises(RequestError, match=r"logit_bias.*Give"):
            tiny.generate("x", sampling=Sampling(logit_bias=bias))


def test_a_seed_of_any_length_repeats_its_answer(tiny):
    seeds = (10**5000, 10**5000, -(10**5000))
    first, again, other = (tiny.generate("x", None, 8, Sampling(5, s)).token_ids for s in seeds)
    assert first == again != other
