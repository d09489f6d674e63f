"""Drafts and kept prefixes save work, and change no answer."""

import json
import shutil
import weakref
from collections import Counter
from dataclasses import fields, replace

import jsonschema
import pytest
from click.testing import CliRunner

from edge_automata import Choice, Gbnf, JsonSchema, Regex, compile_grammar
from edge_decode import BundleError, Engine, LengthError, Sampling
from edge_decode.bundle.reader import Bundle
from edge_decode.cli import main
from edge_decode.decoding.scheduler import DecodeOptions
from edge_decode.model.loader import BundleSession
from edge_decode.model.prefix_cache import PrefixCache
from tests.decode.kernels import KERNEL_BUNDLE, needs_kernels

PLAIN = DecodeOptions(prefix_cache=False, speculative=False)
TRIP = {
    "type": "object",
    "properties": {
        "city": {"type": "string", "maxLength": 20},
        "days": {"type": "integer"},
        "stops": {"type": "array", "items": {"enum": ["inn", "café", "中"]}, "maxItems": 3},
    },
    "required": ["city", "days"],
}
GRAMMARS = [
    JsonSchema(TRIP),
    JsonSchema(TRIP, whitespace="flexible", key_order="any"),
    Regex(r"(\d{1,3}\.){3}\d{1,3}( é+)?"),
    Choice(["Porto", "Port Louis", "Portland"]),
    Gbnf('root ::= "(" root* ")" | [a-c]'),
    None,
]
QUESTIONS = ["Plan 12 days in New York", "3 days at a café in 'Porto', 10.0.0.7", "中 (a(b))"]


@pytest.fixture
def shortlist(tiny_bundle):
    """A graph that ONNX Runtime runs, and whose prefix cache therefore holds copies."""
    return tiny_bundle.with_name("bundle-shortlist")


def engine_with(path, levers, threads=1):
    bundle = Bundle.open(path)
    return Engine(bundle, BundleSession(bundle, "cpu", threads), levers)


def outcome(result):
    return result.token_ids, result.finish_reason, result.steered


def written(engine, request, on_length):
    try:
        return engine.generate(*request, on_length=on_length)
    except LengthError as error:
        return error.result


@needs_kernels
@pytest.mark.parametrize("on_length", ["error", "steer"])
@pytest.mark.parametrize("temperature", [0, 0.3, 2])
def test_each_seed_gives_the_answer_that_it_gives_without_them(temperature, on_length):
    """Equal answers for equal draws are equal distributions."""
    fast, plain = engine_with(KERNEL_BUNDLE, DecodeOptions()), engine_with(KERNEL_BUNDLE, PLAIN)
    totals = Counter()
    for seed in range(60):
        spec = GRAMMARS[seed % len(GRAMMARS)]
        least = compile_grammar(spec, fast.vocabulary, False).min_tokens if spec else 0
        sampling = Sampling(temperature, seed, frequency_penalty=seed % 4 // 3)
        request = (QUESTIONS[seed // 6 % 3], spec, least + seed % 5 * 6, sampling, False)
        with_them, without = (written(each, request, on_length) for each in (fast, plain))
        assert outcome(with_them) == outcome(without)
        totals["saved"] += without.stats.forward_passes - with_them.stats.forward_passes
        totals["cached"] += with_them.stats.cached_tokens
        assert without.stats.drafted_tokens == without.stats.cached_tokens == 0
    assert min(totals.values()) > 0


@pytest.mark.parametrize("name", [pytest.param("bundle", marks=needs_kernels), "fp32_bundle"])
def test_the_real_model_gives_the_same_answers_in_fewer_passes(request, name):
    bundle = request.getfixturevalue(name)
    fast, plain = engine_with(bundle, DecodeOptions(), None), engine_with(bundle, PLAIN, None)
    passes = Counter()
    for seed, question in enumerate(["Plan 12 days in New York", "Plan 365 days in Buenos Aires"]):
        for sampling in (Sampling(), Sampling(0.8, seed)):
            with_them, without = (e.generate(question, TRIP, 48, sampling) for e in (fast, plain))
            assert outcome(with_them) == outcome(without)
            passes.update(fast=with_them.stats.forward_passes, plain=without.stats.forward_passes)
    assert passes["fast"] < 0.7 * passes["plain"]


@pytest.mark.parametrize("lever", [field.name for field in fields(DecodeOptions)])
def test_an_answer_is_valid_without_any_one_lever(shortlist, lever):
    engine = engine_with(shortlist, replace(DecodeOptions(), **{lever: False}))
    result = engine.generate(QUESTIONS[0], TRIP, 60, describe=False, on_length="steer")
    jsonschema.validate(json.loads(result.text), TRIP)
    assert (result.stats.forced_tokens == 0) == (lever == "fast_forward")


def test_several_prefixes_are_kept_within_a_bound(shortlist):
    engine = engine_with(shortlist, DecodeOptions())
    size = engine.context // 5

    def uncached(letter):
        stats = engine.generate("x", max_tokens=1, system=letter * size).stats
        return stats.prompt_tokens - stats.cached_tokens

    first, second, third, *others = "\x7f~^|`{}"
    assert min(map(uncached, [first, second, third])) >= size
    assert list(map(uncached, [first, second, third, first])) == [1] * 4
    for other in others:
        assert uncached(other) >= size
        assert uncached(first) == 1
    assert uncached(second) >= size
    assert sum(uncached(letter) == 1 for letter in reversed(others)) * size <= engine.context


def test_a_long_prefix_replaces_one_that_starts_alike_whole_and_after_freeing_it(
    shortlist, monkeypatch
):
    session = BundleSession(Bundle.open(shortlist), "cpu", 1)
    prefixes, save, saved = PrefixCache(session, ()), session.save, []

    def save_alone(start, stop):
        assert all(rows() is None for rows in saved)
        saved.append(weakref.ref(rows := save(start, stop)))
        return rows

    monkeypatch.setattr(session, "save", save_alone)
    for token in (7, 8):
        tokens = [5] * 20 + [token] * (session.context - 30)
        session.trim(0)
        session.forward(tokens, [])
        prefixes.keep(tokens)
    session.trim(0)
    prefixes.restore(tokens)
    assert session.length == len(tokens)


@pytest.fixture(params=["shortlist", "preoptimized"])
def prefilled(request, tiny_bundle, tmp_path):
    path = shutil.copytree(tiny_bundle.with_name(f"bundle-{request.param}"), tmp_path / "bundle")
    (tmp_path / "place.choices").write_text("Porto\nPort Louis\n")
    for arguments in (
        ["compile", str(tmp_path / "place.choices"), "--bundle", str(path)],
        ["prefill", str(path), "--grammar", "place", "--system", "Name the place."],
    ):
        assert CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code == 0
    return path


def test_a_stored_prefix_serves_the_first_request(prefilled, shortlist):
    request = {"prompt": "To Porto", "system": "Name the place.", "sampling": Sampling(1, 0)}
    result = Engine.load(prefilled, "cpu").generate(grammar="place", **request)
    plain = engine_with(prefilled, PLAIN).generate(grammar="place", **request)
    bare = Engine.load(shortlist, "cpu").generate("To Porto", max_tokens=0).stats.prompt_tokens
    assert outcome(result) == outcome(plain)
    assert result.stats.prompt_tokens - result.stats.cached_tokens < bare


def test_prefill_says_that_a_gpu_uses_no_prefix(shortlist, jetson_bundle, tmp_path, caplog):
    for source, warns in ((shortlist, False), (jetson_bundle, True)):
        path = shutil.copytree(source, tmp_path / source.name)
        assert CliRunner().invoke(main, ["prefill", str(path), "--system", "Hi"]).exit_code == 0
        assert ("A GPU does not" in caplog.text) == warns


def test_a_prefix_of_another_graph_is_passed_over(prefilled):
    bundle = Bundle.open(prefilled)
    session = BundleSession(bundle, "cpu")
    session.cache_key = "cpu-other"
    result = Engine(bundle, session).generate("x", "place", system="Name the place.")
    assert result.stats.cached_tokens == 0


def test_a_damaged_prefix_is_an_error(prefilled):
    with (prefilled / "prefixes" / "grammar-place.kv").open("r+b") as file:
        file.write(b"\xff\xff")
    with pytest.raises(BundleError, match=r"grammar-place\.kv"):
        Engine.load(prefilled, "cpu")


def test_prefixes_may_be_deleted(prefilled):
    shutil.rmtree(prefilled / "prefixes")
    result = Engine.load(prefilled, "cpu").generate("x", "place", system="Name the place.")
    assert result.stats.cached_tokens == 0
