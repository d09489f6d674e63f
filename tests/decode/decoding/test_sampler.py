"""Samples against a reference that sorts, in float64, and shares no code with the engine."""

from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

from edge_automata import Regex
from edge_decode import RequestError, Sampling
from edge_decode.decoding.sampler import LogitsProcessor, Sampler
from tests.decode.scripted import give_logits
from tests.families import family_vocabulary

LOGITS = np.random.default_rng(0).normal(0, 1.2, 272).astype(np.float32)
PENALTIES = {"repetition_penalty": 1.6, "presence_penalty": 0.4, "frequency_penalty": 0.3}
BIAS = {"logit_bias": {70: 2.5, 73: -1.5, 76: 1, 71: 50}}
FILTERS = {"top_k": 12, "top_p": 0.85, "min_p": 0.12}


def reference(sampling, allowed, written):
    logits = {token: float(LOGITS[token]) + sampling.logit_bias.get(token, 0) for token in allowed}
    for token, count in Counter(t for t in written if t in logits).items():
        logits[token] *= sampling.repetition_penalty ** (-1 if logits[token] > 0 else 1)
        logits[token] -= sampling.presence_penalty + sampling.frequency_penalty * count
    tokens = np.array(sorted(logits, key=logits.get, reverse=True)[: sampling.top_k or None])
    shares = np.exp([(logits[t] - logits[tokens[0]]) / sampling.temperature for t in tokens])
    shares /= shares.sum()
    kept = (shares.cumsum() - shares < sampling.top_p) & (shares >= sampling.min_p * shares[0])
    kept[0] = True
    return dict(zip(tokens[kept].tolist(), shares[kept] / shares[kept].sum(), strict=True))


def assert_follows(samples, expected):
    """Pearson's chi-square, against its 99.9th percentile by Wilson and Hilferty's formula."""
    counts, size = Counter(samples), len(samples)
    assert counts.keys() <= expected.keys()
    statistic = sum((counts[key] - size * p) ** 2 / (size * p) for key, p in expected.items())
    freedom = max(len(expected) - 1, 1)
    assert statistic < freedom * (1 - 2 / (9 * freedom) + 3.09 * (2 / (9 * freedom)) ** 0.5) ** 3


@pytest.mark.parametrize(
    ("temperature", "options"),
    [
        (1, {}),
        (0.6, {"top_k": 5}),
        (1e12, {"top_k": 3}),
        (1, {"top_k": 10**9}),
        (2, {"top_p": 0.6}),
        (2, {"top_p": 0}),
        (0.7, {"min_p": 0.1}),
        (1.5, {"top_k": 8, "top_p": 0.7}),
        (1.5, {"top_p": 0.7, "min_p": 0.4}),
        (2, BIAS),
        (2, PENALTIES),
        (1.7, BIAS | PENALTIES | FILTERS),
    ],
)
def test_samples_follow_the_renormalised_distribution(tiny, temperature, options):
    sampling = Sampling(temperature, 0, **options)
    allowed, written = range(10, 100, 3), [70, 70, 70, 73, 76, 13, 13, 11, 300]
    mask = np.packbits(np.isin(np.arange(288), allowed), bitorder="little").view(np.int32)
    sampler, logits = Sampler(sampling, tiny.vocabulary), LOGITS.copy()
    LogitsProcessor(sampling, tiny.vocabulary).apply(logits, written)
    samples = [sampler.sample(logits, mask) for _ in range(8000)]
    assert_follows(samples, reference(sampling, allowed, written))


def test_whole_answers_follow_it_too(tiny, monkeypatch):
    give_logits(monkeypatch, tiny, lambda prompt, written: LOGITS)
    allowed = tiny.vocabulary.encode("abcdf")
    options = {"top_k": 4, "top_p": 0.9, "min_p": 0.2, "logit_bias": {allowed[0]: 1}, **PENALTIES}
    sampling = Sampling(2, **options)
    expected = {
        (first, second): p * q
        for first, p in reference(sampling, allowed, []).items()
        for second, q in reference(sampling, allowed, [first]).items()
    }
    results = tiny.batch(
        [{"sampling": Sampling(2, seed, **options)} for seed in range(600)],
        prompt="x",
        grammar=Regex("[abcdf]{2}"),
        describe=False,
    )
    assert_follows([tuple(result.token_ids) for result in results], expected)


@pytest.mark.parametrize("temperature", [0, 1, 1e9])
def test_no_bias_brings_a_forbidden_token_back(tiny, temperature):
    a, b, c = tiny.vocabulary.encode("abc")
    bias = dict.fromkeys(range(len(tiny.vocabulary)), 1e6) | {a: -1e6}
    for seed in range(5):
        sampling = Sampling(temperature, seed, logit_bias=bias, frequency_penalty=1e6)
        terms = {"ban_tokens": [b], "ban": ["c"]}
        result = tiny.generate("x", Regex("[abc]{6}"), sampling=sampling, **terms)
        assert result.text == "aaaaaa"
        assert not {b, c} & set(tiny.generate("x", None, 8, sampling, **terms).token_ids)


def test_a_word_is_helped_at_each_token_and_hindered_at_its_last(tiny):
    def changed(bias, written):
        logits = np.zeros(272, np.float32)
        processor = LogitsProcessor(Sampling(logit_bias={"owl": bias}), tiny.vocabulary)
        processor.apply(logits, tiny.vocabulary.encode(written))
        return {tiny.vocabulary.token_bytes[t]: logits[t] for t in np.flatnonzero(logits)}

    assert changed(2, "") == {b"o": 2, b"O": 2}
    assert changed(2, "xO") == {b"o": 2, b"O": 2, b"w": 2, b"W": 2}
    assert changed(2, "an ow") == {b"o": 2, b"O": 2, b"l": 2}
    assert changed(-2, "") == changed(-2, "o") == {}
    assert changed(-2, "an ow") == changed(-2, "Ow") == {b"l": -2}


def test_a_biased_word_that_no_tokens_spell_is_refused():
    with pytest.raises(RequestError, match="no tokens to spell 'a~'"):
        LogitsProcessor(Sampling(logit_bias={"a~": -5}), family_vocabulary("small_bytes"))


@pytest.mark.filterwarnings("error")
def test_any_kind_of_number_will_do(tiny):
    odd = Sampling(np.float32(0.5), np.int8(3), top_k=np.int64(9), presence_penalty=Fraction(1, 2))
    plain = Sampling(0.5, 3, top_k=9, presence_penalty=0.5)
    assert tiny.generate("x", None, 9, odd).text == tiny.generate("x", None, 9, plain).text


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("top_k", -1),
        ("top_k", 1.5),
        ("top_p", 1.1),
        ("min_p", float("nan")),
        ("repetition_penalty", 0),
        ("presence_penalty", float("inf")),
        ("frequency_penalty", "1"),
        ("logit_bias", [(1, 2)]),
        ("logit_bias", {-1: 2}),
        ("logit_bias", {" ": 2}),
        ("logit_bias", {"a" * 101: 2}),
        ("logit_bias", {1: float("-inf")}),
        ("stop", [""]),
        ("stop", b"."),
        ("stop", ["\ud800"]),
        ("stop", list("a" * 65)),
    ],
)
def test_a_bad_option_is_named(name, value):
    with pytest.raises(RequestError, match=name):
        Sampling(**{name: value})
