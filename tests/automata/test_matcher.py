import json
from concurrent.futures import ThreadPoolExecutor
from random import Random

import numpy as np
import pytest

from edge_automata import Choice, EdgeDecodeError, GrammarError, JsonSchema, Regex, compile_grammar
from edge_automata.errors import MatcherError
from edge_automata.matcher import Matcher, find_witness
from edge_automata.parse import Parse
from tests.automata.masks import allowed, read_tables
from tests.families import family_vocabulary

TREE = JsonSchema({"type": "array", "items": {"anyOf": [{"$ref": "#"}, {"type": "string"}]}})


@pytest.fixture
def vocabulary():
    return family_vocabulary("small_bytes")


def after(grammar, vocabulary, text):
    matcher = grammar.matcher()
    assert all(map(matcher.advance, vocabulary.encode(text)))
    return matcher


def random_walk(matcher, vocabulary, seed):
    rng, masks = Random(seed), []
    for _ in range(30):
        masks.append(allowed(matcher, vocabulary))
        assert matcher.advance(rng.choice(sorted(masks[-1])))
    return masks


def test_a_refused_token_changes_nothing(vocabulary):
    matcher = after(compile_grammar(TREE, vocabulary), vocabulary, "[[")
    before = allowed(matcher, vocabulary)
    for token in (-1, len(vocabulary), 2**70, *(set(range(len(vocabulary))) - before)):
        assert matcher.advance(token) is False
    assert allowed(matcher, vocabulary) == before


def test_only_end_tokens_follow_an_end_token(vocabulary):
    matcher = after(compile_grammar(Regex("a+"), vocabulary), vocabulary, "a")
    before = allowed(matcher, vocabulary)
    assert matcher.advance(np.int32(vocabulary.end_tokens[0]))
    assert matcher.is_accepting
    assert allowed(matcher, vocabulary) == set(vocabulary.end_tokens)
    matcher.rollback(1)
    assert allowed(matcher, vocabulary) == before


def test_rollback_and_fork_cover_counters(vocabulary):
    grammar = compile_grammar(JsonSchema({"type": "string", "maxLength": 2}), vocabulary)
    quote, x = vocabulary.encode('"')[0], vocabulary.encode("x")[0]
    matcher = grammar.matcher()
    assert all(map(matcher.advance, (quote, x)))
    fork = matcher.fork()
    assert matcher.advance(x)
    assert not matcher.advance(x)
    assert fork.advance(quote)
    assert fork.is_accepting
    assert not matcher.is_accepting
    fork.rollback(2)
    assert [fork.advance(x) for _ in range(3)] == [True, True, False]
    for kind in (ValueError, EdgeDecodeError):
        with pytest.raises(kind, match="3 were taken"):
            matcher.rollback(4)


def test_deep_nesting_grows_the_chart(vocabulary):
    matcher = after(compile_grammar(TREE, vocabulary), vocabulary, "[" * 3000 + "]" * 2999)
    assert not matcher.is_accepting
    assert matcher.advance(vocabulary.encode("]")[0])
    assert allowed(matcher, vocabulary) == set(vocabulary.end_tokens)


@pytest.mark.parametrize(("pattern", "text"), [("[^a]", b" "), (".", b" "), (r"\S", b"!")])
def test_a_witness_writes_no_needless_control_character(pattern, text):
    vocabulary = family_vocabulary("small_fallback")
    tokens = find_witness(compile_grammar(Regex(pattern), vocabulary).matcher())
    assert b"".join(vocabulary.token_bytes[token] for token in tokens) == text


def test_forced_bytes(vocabulary):
    grammar = compile_grammar(Choice(["light on", "light off", "café", "cafè"]), vocabulary)
    assert grammar.matcher().forced_bytes() == b""
    assert after(grammar, vocabulary, "l").forced_bytes() == b"ight o"
    assert after(grammar, vocabulary, "c").forced_bytes() == b"af\xc3"


def test_a_wider_mask_is_cleared_and_a_wrong_one_refused(vocabulary):
    matcher = compile_grammar(Regex(".*"), vocabulary).matcher()
    wide = np.full(100, -1, np.int32)
    matcher.fill_mask(wide)
    assert not wide[-(-len(vocabulary) // 32) :].any()
    for wrong in (wide[:2], wide.astype(np.int64), wide[::2], wide.reshape(1, -1), [0] * 100):
        with pytest.raises(MatcherError, match="int32 array"):
            matcher.fill_mask(wrong)


def test_threads_share_a_grammar_whose_overlay_keeps_overflowing(vocabulary, tmp_path):
    grammar = compile_grammar(TREE, vocabulary)
    expected = [random_walk(grammar.matcher(), vocabulary, seed) for seed in range(16)]
    compile_grammar(TREE, vocabulary, precompute=False).save(tmp_path / "a")
    shared = read_tables(tmp_path / "a", vocabulary, max_overlay_bytes=200)
    with ThreadPoolExecutor(4) as pool:
        walks = pool.map(lambda s: random_walk(Matcher(Parse(shared)), vocabulary, s), range(16))
        assert list(walks) == expected


def test_a_bound_of_a_million_costs_what_a_bound_of_ten_does(vocabulary, tmp_path):
    def sizes(bound):
        spec = JsonSchema({"type": "string", "minLength": bound // 2, "maxLength": bound})
        compile_grammar(spec, vocabulary).save(tmp_path / "a")
        compiled = read_tables(tmp_path / "a", vocabulary)
        return [len(array) for array in (*compiled.automaton, *compiled.stored)]

    assert sizes(1_000_000) == sizes(10)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Choice([]), "no options"),
        (lambda: Choice("abc"), "list of strings, not str"),
        (lambda: Choice(["a", 1]), "option 2 must be a string"),
        (lambda: Choice(["\ud800"]), "option 1: .* lone surrogate"),
        (lambda: Regex(b"a"), "a regex is a string"),
        (lambda: Regex("(a|b)*a(a|b){15}(a|b){15}"), "column 1: .* too large"),
        (lambda: Regex("a{5000000}"), "shortest answer"),
        (lambda: JsonSchema("{}"), "a dict, a boolean or a Pydantic model"),
        (lambda: JsonSchema({}, whitespace="none"), "whitespace is 'none'"),
        (lambda: JsonSchema({"const": {1}}), "#/const"),
        (lambda: JsonSchema({"default": {1}}), "not plain JSON"),
        (lambda: ["a", "b"], "a grammar is a spec such as JsonSchema"),
    ],
)
def test_bad_specs(vocabulary, make, message):
    with pytest.raises(GrammarError, match=message):
        compile_grammar(make(), vocabulary)


def test_a_choice_holds_exactly_its_texts(vocabulary):
    rng = Random(0)
    texts = ["".join(rng.choices("abé", k=rng.randrange(6))) for _ in range(300)]
    for size in (1, 2, 30, 150):
        grammar = compile_grammar(Choice(texts[:size]), vocabulary, precompute=False)
        assert set(filter(grammar.accepts, texts)) == set(texts[:size])
    assert Choice(set(texts)).options == tuple(sorted(set(texts)))


def test_unique_items_are_no_longer_than_they_need_be(vocabulary):
    schema = {"type": "array", "items": {"type": "integer"}, "uniqueItems": True, "minItems": 100}
    assert compile_grammar(JsonSchema(schema), vocabulary).min_tokens <= len(str(list(range(100))))


def test_a_count_of_keys_needs_no_plan_for_every_count(vocabulary):
    keys = [f"key {i}" for i in range(600)]
    schema = {"properties": dict.fromkeys(keys, True), "minProperties": 2, "maxProperties": 300}
    grammar = compile_grammar(JsonSchema(schema), vocabulary, precompute=False)
    texts = (json.dumps(dict.fromkeys(keys[-size:], 0)) for size in (1, 2, 300, 301))
    assert list(map(grammar.accepts, texts)) == [False, True, True, False]


def test_unique_fractions_on_a_grid(vocabulary):
    halves = {"type": "number", "multipleOf": 0.5, "minimum": 0, "maximum": 100}
    grammar = compile_grammar(JsonSchema({"items": halves, "uniqueItems": True}), vocabulary)
    texts = ("[0.5, 1, 99.5]", "[0.5, 0.50]", "[1, 1.0]", "[0.5, 0.5]", "[0.25]")
    assert list(map(grammar.accepts, texts)) == [True, False, False, False, False]
