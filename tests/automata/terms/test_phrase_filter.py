import json
import re
from itertools import product
from random import Random

import pytest

from edge_automata import Choice, Gbnf, JsonSchema, Regex, Terms, compile_grammar
from edge_automata.matcher import find_witness
from edge_automata.terms import TermsError
from tests.automata.terms.walks import answers
from tests.families import SMALL_FAMILIES, family_vocabulary

STRING = JsonSchema({"type": "string"})
NESTED = Gbnf('root ::= item*\nitem ::= "a" | "b" root "c" | root "b" "b"')
RECORD = {
    "type": "object",
    "properties": {
        "ab": {"type": "string", "maxLength": 4},
        "kind": {"enum": ["ab", "ba", "cc", 1]},
        "tags": {"type": "array", "items": {"type": "string"}, "uniqueItems": True},
        "few": {"type": "array", "items": {"enum": ["ab", "b", "c"]}, "uniqueItems": True},
        "more": {"type": "array", "items": {"$ref": "#"}, "maxItems": 2},
    },
    "required": ["ab"],
    "additionalProperties": {"type": "string", "pattern": "^[a-c]+$"},
}


def obeys(texts, terms):
    fold = str if terms.match_case else str.casefold

    def has(phrase):
        return any(fold(phrase) in fold(text) for text in texts)

    return not any(map(has, terms.ban)) and all(map(has, terms.require))


def strings_in(value):
    if isinstance(value, dict):
        free_keys = value.keys() - RECORD["properties"].keys()
        return [*free_keys, *strings_in([*value.values()])]
    if isinstance(value, list):
        return [text for item in value for text in strings_in(item)]
    return [value] if isinstance(value, str) else []


def texts_of(letters, longest):
    return ["".join(it) for size in range(longest + 1) for it in product(letters, repeat=size)]


@pytest.mark.parametrize(
    "spec",
    [NESTED, Regex("[ab]{0,200}c?[a-c]{1,150}"), Regex("(ab|c)*"), Choice(texts_of("abc", 3))],
)
@pytest.mark.parametrize("seed", range(6))
def test_the_language_is_the_grammars_less_what_breaks_the_terms(vocabulary, spec, seed):
    rng, words = Random(seed), texts_of("abc", 3)[1:]
    terms = Terms(
        ban=rng.sample(words[3:], rng.randrange(4)), require=rng.sample(words[:12], seed % 3)
    )
    grammar = compile_grammar(spec, vocabulary, precompute=False)
    texts = [text for text in texts_of("abc", 5) if grammar.accepts(text)]
    expected = [text for text in texts if obeys([text], terms)]
    try:
        assert [text for text in texts if grammar.accepts(text, terms)] == expected
    except TermsError:
        assert not expected
    else:
        for text in answers(grammar, terms, vocabulary, count=4):
            assert grammar.accepts(text)
            assert obeys([text], terms)


@pytest.mark.parametrize("match_case", [False, True])
@pytest.mark.parametrize("phrases", [{"ban": ["ss", 'n"', "\n😀"]}, {"require": ["S\\", "ß"]}])
def test_json_strings_are_judged_by_what_they_stand_for(vocabulary, phrases, match_case):
    grammar, terms = compile_grammar(STRING, vocabulary), Terms(**phrases, match_case=match_case)
    for text in texts_of('sSßſn"\\\n😀', 3):
        is_valid = obeys([text], terms)
        assert grammar.accepts(json.dumps(text, ensure_ascii=False), terms) == is_valid, text
        assert is_valid or not grammar.accepts(json.dumps(text), terms), text


@pytest.mark.parametrize(
    ("ban", "text", "is_accepted"),
    [
        ("bad", r'"b\u0061d"', False),
        ("bad", r'"\u0042AD"', False),
        ("a/b", r'"a\/b"', False),
        ("😀", r'"\uD83d\udE00"', False),
        ("😀", r'"\ud83d\ude01"', True),
        ("\n", r'"\u000A"', False),
        ("nice", r'"\nice"', True),
        ("e9", r'"\u00e9"', True),
        ("é", '"e\u0301"', False),
        ("привет", '"ПРИВЕТ"', False),
        ("k", '"\u212a"', False),
        ("ass", '"class"', False),
    ],
)
def test_no_spelling_slips_past(vocabulary, ban, text, is_accepted):
    assert compile_grammar(STRING, vocabulary).accepts(text, Terms(ban=[ban])) == is_accepted


@pytest.mark.parametrize("family", SMALL_FAMILIES)
@pytest.mark.parametrize("require", [[], ["cb"], ["Cb", "a c"]])
def test_walks_through_json_keep_the_terms(family, require):
    vocabulary, terms = family_vocabulary(family), Terms(ban=["ab", "cc"], require=require)
    grammar = compile_grammar(JsonSchema(RECORD), vocabulary, precompute=False)
    for text in answers(grammar, terms, vocabulary, 'abcABC"\\u0612,', count=12):
        assert grammar.accepts(text)
        assert obeys(strings_in(json.loads(text)), terms), text


def test_walks_through_free_text_keep_the_terms(vocabulary):
    terms = Terms(ban=["ab", "the"], require=["hat"])
    for text in answers(None, terms, vocabulary, "abtheABTHE"):
        assert "hat" in text.casefold()
        assert not re.search("ab|the", text.casefold())


def test_keys_and_literals_are_no_text(vocabulary):
    schema = {"properties": {"title": {"type": ["string", "null"]}}, "required": ["title"]}
    grammar = compile_grammar(JsonSchema({"type": "object", **schema}), vocabulary)
    assert grammar.accepts('{"title": null}', Terms(ban=["tit", "null"]))
    assert not grammar.accepts('{"title": null}', Terms(require=["title"]))


@pytest.mark.parametrize("phrase", ["Thank you", "Привет, мир", 'a "b"'])
def test_the_witness_has_a_missing_phrase_as_it_was_typed(vocabulary, phrase):
    grammar = compile_grammar(JsonSchema({"type": "string", "maxLength": 30}), vocabulary)
    tokens = find_witness(grammar.matcher(Terms(require=[phrase])))
    assert json.loads(b"".join(vocabulary.token_bytes[token] for token in tokens)) == phrase


@pytest.mark.parametrize(
    ("spec", "terms", "message"),
    [
        (Choice(["yes", "no"]), Terms(ban=["YES", "o"]), "ban: every answer"),
        (JsonSchema({"type": "integer"}), Terms(require=["1"]), "require: no answer"),
        (STRING, Terms(ban=["an"], require=["thanks"]), "ban and require: no answer"),
        (JsonSchema({"type": "string", "maxLength": 2}), Terms(require=["abc"]), "no answer"),
        (STRING, Terms(require=[*"abcdefg"]), "at most 6"),
        (STRING, Terms(ban=["a" * 20_001]), "ban: the phrases are too long together .over 20,000"),
    ],
)
def test_phrases_that_cannot_be_kept_are_refused(vocabulary, spec, terms, message):
    with pytest.raises(TermsError, match=message):
        compile_grammar(spec, vocabulary).matcher(terms)
