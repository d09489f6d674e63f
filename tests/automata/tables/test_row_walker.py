"""Compares each shortcut for computing rows with advancing by every token."""

from random import Random

import pytest

from edge_automata import Choice, Grammar, JsonSchema, compile_grammar
from tests.automata.masks import advancing, allowed
from tests.families import family_vocabulary

KEYS = {"properties": {"name": {"type": "integer"}, "nap": True, " é": True}}
CASES = {
    "keys that start as declared ones do": (KEYS, '{"name": 1, "na": 2, "n": 3, "": 4, ".": 5, "n'),
    "a length near its bounds": ({"type": "string", "minLength": 3, "maxLength": 9}, '"ab é cdef'),
    "items that run out": (
        {"items": {"enum": [1, 11, 2, 3, 4, "", "."]}, "uniqueItems": True},
        '[1, 11, "", 2, 3, ".", 4',
    ),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("family", ["small_bytes", "smollm2"])
def test_masks_along_a_text(family, case):
    (schema, text), vocabulary = CASES[case], family_vocabulary(family)
    spec = JsonSchema(schema, extra_keys=True)
    matchers = [compile_grammar(spec, vocabulary, ahead).matcher() for ahead in (True, False)]
    for token in [token for char in text for token in vocabulary.encode(char)]:
        assert all(matcher.advance(token) for matcher in matchers)
        expected = advancing(matchers[0], vocabulary)
        assert [allowed(matcher, vocabulary) for matcher in matchers] == [expected] * 2


def test_a_matcher_follows_a_chart_that_forced_text_has_grown():
    vocabulary, text = family_vocabulary("small_bytes"), "ab" * 5_000
    matcher = compile_grammar(Choice([text]), vocabulary, precompute=False).matcher()
    assert matcher.forced_bytes() == text.encode()
    assert all(map(matcher.advance, vocabulary.encode(text[:-1])))
    assert matcher.forced_bytes() == matcher.fork().forced_bytes() == b"b"


def test_a_large_choice_is_saved_and_loaded(tmp_path):
    vocabulary, rng = family_vocabulary("small_bytes"), Random(0)
    names = [f"{rng.getrandbits(40):x} é" for _ in range(20_000)]
    compile_grammar(Choice([*names[100:], "a"]), vocabulary, False).save(tmp_path / "names")
    grammar = Grammar.load(tmp_path / "names", vocabulary)
    assert [grammar.accepts(name) for name in names[:200]] == [False] * 100 + [True] * 100
    assert grammar.min_tokens == 1
    matcher = grammar.matcher()
    for token in vocabulary.encode(names[-1]):
        assert allowed(matcher, vocabulary) == advancing(matcher, vocabulary)
        assert matcher.advance(token)


def test_the_bytes_do_not_depend_on_earlier_compiles(tmp_path):
    vocabulary = family_vocabulary("smollm2")
    spec = JsonSchema({"properties": {"odd": {"type": "string", "maxLength": 73}}}, extra_keys=True)
    for name in ("first", "second"):
        compile_grammar(spec, vocabulary).save(tmp_path / name)
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()
