import json
import re
from pathlib import Path
from random import Random

import pytest

from edge_automata import Grammar, GrammarError, JsonSchema, Terms, Vocabulary, compile_grammar
from edge_automata.terms import TermsError
from tests.automata.terms.walks import answers
from tests.families import SMALL_FAMILIES, family_vocabulary

NAME = {"type": "string", "x-edge-list": "names"}
SPAN = {"type": "string", "x-edge-extract": True}
NAMES = ["Al", "Alice", "Bo", 'Jo "J" \\ Li', "Zoë\n", "李", ""]
SOURCE = ['Call "Al" at 10:30,\nnot Alice', "去北京 5km"]


def record(**fields):
    return {"type": "object", "properties": fields, "required": list(fields)}


def dumped(value):
    return json.dumps(value, ensure_ascii=False)


def spans_of(texts):
    """The oracle, for texts without combining marks."""
    found = set()
    for text in texts:
        cuts = [0, *(match.end() for match in re.finditer(r"(?s)[a-zA-Z]+|\d+|.", text))]
        found |= {text[start:end] for start in cuts for end in cuts if start < end}
    return {span for span in found if span == span.strip()}


@pytest.mark.parametrize("family", SMALL_FAMILIES)
def test_walks_write_only_what_was_bound(family):
    vocabulary = family_vocabulary(family)
    schema = record(
        to=NAME,
        cc={"type": "array", "items": NAME, "uniqueItems": True, "minItems": 2},
        room={"type": ["string", "null"], "x-edge-list": "rooms"},
        quote={**SPAN, "maxLength": 9},
        words={"type": "array", "items": SPAN, "uniqueItems": True},
        note={"type": "string", "maxLength": 2},
    )
    grammar = compile_grammar(JsonSchema(schema), vocabulary)
    for rooms in (["hall"], []):
        terms = Terms(lists={"names": NAMES, "rooms": rooms}, source=SOURCE)
        for value in map(json.loads, answers(grammar, terms, vocabulary, count=15)):
            assert {value["to"], *value["cc"]} <= set(NAMES)
            assert len(set(value["cc"])) == len(value["cc"]) >= 2
            assert value["room"] in [*rooms, None]
            assert len(value["quote"]) <= 9
            assert {value["quote"], *value["words"]} <= spans_of(SOURCE)


@pytest.mark.parametrize("family", SMALL_FAMILIES)
def test_stored_masks_do_not_outlive_their_slot(family):
    vocabulary = family_vocabulary(family)
    schema = {"type": "array", "items": {"anyOf": [record(a=NAME), record(b={"type": "string"})]}}
    grammar = compile_grammar(JsonSchema(schema, whitespace="compact"), vocabulary)
    for names in (["the", "then"], ["a"]):
        texts = answers(grammar, Terms(lists={"names": names}), vocabulary, '[{"a:,', count=20)
        assert {it["a"] for text in texts for it in json.loads(text) if "a" in it} <= set(names)


@pytest.mark.parametrize(
    ("keywords", "phrases", "expected"),
    [
        ({}, {}, NAMES),
        ({"minLength": 2, "maxLength": 4}, {}, ["Al", "Bo", "Zoë\n"]),
        ({"pattern": "^A[a-z]{1,500}$"}, {}, ["Al", "Alice"]),
        ({"enum": ["Bo", "Cy"]}, {}, ["Bo"]),
        ({"not": {"const": "Al"}}, {}, NAMES[1:]),
        ({}, {"ban": ["li", "ë"]}, ["Al", "Bo", "李", ""]),
        ({}, {"require": ["al"]}, ["Al", "Alice"]),
    ],
)
def test_a_list_is_narrowed_by_all_else(vocabulary, keywords, phrases, expected):
    grammar = compile_grammar(JsonSchema({**NAME, **keywords}), vocabulary)
    terms = Terms(lists={"names": NAMES}, **phrases)
    tried = [*NAMES, "A", "Ali", "Cy", "alice"]
    assert [name for name in tried if grammar.accepts(dumped(name), terms)] == expected


@pytest.mark.parametrize("seed", range(8))
def test_every_span_is_accepted_and_nothing_else(vocabulary, seed):
    rng = Random(seed)
    texts = ["".join(rng.choices('ab1 "\n京', k=14)) for _ in range(2)]
    grammar = compile_grammar(JsonSchema({**SPAN, "maxLength": 6}), vocabulary)
    whole, terms = "".join(texts), Terms(source=texts, ban=["ab"] * (seed % 2))
    tried = {whole[start:end] for start in range(29) for end in range(29)}
    expected = {it for it in spans_of(texts) if len(it) <= 6 and not (seed % 2 and "ab" in it)}
    assert {it for it in tried if grammar.accepts(dumped(it), terms)} == expected


def test_a_span_keeps_marks_with_their_letter_and_skips_lone_surrogates(vocabulary):
    grammar, terms = (
        compile_grammar(JsonSchema(SPAN), vocabulary),
        Terms(source=["e\u0301t \ud800x"]),
    )
    tried = ["e", "e\u0301", "t", "e\u0301t", "x", "e\u0301t x"]
    assert [it for it in tried if grammar.accepts(dumped(it), terms)] == ["e\u0301t", "x"]


def test_branches_that_cannot_overlap_may_hold_slots(vocabulary):
    call, wait = record(do={"const": "call"}, who=NAME), record(do={"const": "wait"}, who=SPAN)
    grammar = compile_grammar(JsonSchema({"oneOf": [call, wait, {"type": "null"}]}), vocabulary)
    terms = Terms(lists={"names": []}, source=["Al"])
    assert grammar.accepts('{"do": "wait", "who": "Al"}', terms)
    assert not grammar.accepts('{"do": "call", "who": "Al"}', terms)


@pytest.mark.parametrize(
    ("schema", "place"),
    [
        ({"type": "string", "not": NAME}, "#/not/x-edge-list"),
        ({"if": SPAN, "then": {"maxLength": 2}}, "#/if/x-edge-extract"),
        ({"oneOf": [NAME, {"const": "none"}]}, "#/oneOf/0/x-edge-list"),
        ({**NAME, **SPAN}, "#/x-edge-extract"),
        ({"propertyNames": NAME}, "#/propertyNames/x-edge-list"),
        ({"type": "array", "x-edge-list": "names"}, "#/x-edge-list"),
        ({"items": {"x-edge-list": "names"}, "uniqueItems": True}, "#/uniqueItems"),
        (
            {"items": {**NAME, "type": ["string", "null"]}, "uniqueItems": True},
            "#/items/x-edge-list",
        ),
        ({"x-edge-list": ["Al"]}, "#/x-edge-list"),
        ({"x-edge-lists": "names"}, "#/x-edge-lists"),
    ],
)
def test_slots_that_cannot_be_enforced_are_refused(vocabulary, schema, place):
    with pytest.raises(GrammarError) as caught:
        compile_grammar(JsonSchema(schema), vocabulary)
    assert caught.value.place == place


@pytest.mark.parametrize(
    ("schema", "terms", "message"),
    [
        (NAME, None, "the list 'names'; give that list"),
        (NAME, Terms(lists={"names": ["Al"], "name": []}), "no x-edge-list named 'name'"),
        (NAME, Terms(lists={"names": []}), r"lists\['names'\]: too few"),
        (NAME, Terms(lists={"names": ["Al"]}, ban=["a"]), "too few"),
        (
            {"type": "array", "items": NAME, "uniqueItems": True, "minItems": 2},
            Terms(lists={"names": ["Al", "Al"]}),
            "too few",
        ),
        (SPAN, None, "source: too few spans of the user's text"),
        (SPAN, Terms(source=["a" * 100_001]), "source: is 100,001 characters long"),
    ],
)
def test_slots_that_are_not_filled_are_errors(vocabulary, schema, terms, message):
    with pytest.raises(TermsError, match=message):
        compile_grammar(JsonSchema(schema), vocabulary).matcher(terms)


def test_slots_are_stored(tiny_bundle, tmp_path):
    vocabulary = Vocabulary.load(tiny_bundle)
    spec = JsonSchema(record(to=NAME, say=SPAN), key_order="declared")
    compile_grammar(spec, vocabulary).save(tmp_path / "new.grammar")
    terms = Terms(lists={"names": ["Al"]}, source=["tell Al hi"])
    for path in (tmp_path / "new.grammar", Path(tiny_bundle).with_name("format-v2.grammar")):
        grammar = Grammar.load(path, vocabulary)
        assert (grammar.spec, grammar.lists) == (spec, {"names"})
        assert grammar.accepts('{"to": "Al", "say": "hi"}', terms)
        assert not grammar.accepts('{"to": "Bo", "say": "hi"}', terms)
        assert not grammar.accepts('{"to": "Al", "say": "ho"}', terms)
