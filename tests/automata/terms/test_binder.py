import json
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from edge_automata import Choice, Gbnf, JsonSchema, Terms, compile_grammar, roles
from edge_automata.fsm.compile_budget import interruptible
from edge_automata.terms import TermsError
from edge_automata.terms.binder import TermsBinder
from edge_automata.terms.markup import MARKUP_BY_ROLE
from edge_automata.terms.phrase_scanner import PhraseScanner
from edge_automata.terms.phrases import PhraseAutomaton, PhraseTerms
from edge_automata.terms.slots import build_list_rule
from edge_automata.terms.spans import SpanAutomaton
from edge_automata.terms.splice import RuleTables
from tests.automata.masks import text_tokens
from tests.automata.terms.walks import walks
from tests.families import family_vocabulary

SCHEMA = {
    "type": "object",
    "properties": {"name": {"type": "string", "x-edge-list": "names"}, "note": {"type": "string"}},
    "required": ["name", "note"],
}
HAN_WORDS = tuple(chr(code) + chr(code + 1) for code in range(0x4E00, 0x4E80))


@pytest.fixture
def vocabulary():
    return family_vocabulary("small_bytes")


def test_terms_that_change_nothing_cost_nothing(vocabulary):
    binder, grammar = TermsBinder(vocabulary), compile_grammar(Choice(["a"]), vocabulary)
    assert binder.bind(None, Terms(source=["hi"], match_case=True)) is None
    assert binder.bind(grammar, Terms(source=["hi"])) is grammar.adapt_to(vocabulary).tables


def test_the_same_terms_are_bound_once_and_threads_keep_their_own(vocabulary):
    binder, grammar = TermsBinder(vocabulary), compile_grammar(JsonSchema(SCHEMA), vocabulary)
    first = binder.bind(grammar, Terms(lists={"names": ["a"]}, ban=["x", "y"], source=["one"]))
    assert binder.bind(grammar, Terms(lists={"names": ("a",)}, ban={"y", "x"})) is first

    def accepted(own):
        terms = Terms(lists={"names": [own]})
        return [n for n in "abcd" if grammar.accepts(f'{{"name": "{n}", "note": ""}}', terms)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(accepted, "abcd" * 3)) == [[name] for name in "abcd" * 3]


@pytest.mark.parametrize("seed", range(4))
def test_walks_hold_no_banned_token(vocabulary, seed):
    texts, rng = text_tokens(vocabulary), Random(seed)
    longer = [token for token, data in texts.items() if len(data) > 1]
    banned = {*rng.sample(longer, len(longer) // 2), *vocabulary.encode("z" * (seed % 2))}
    listed = {"ban_tokens": banned} if seed < 2 else {"allow_tokens": texts.keys() - banned}
    terms = Terms(lists={"names": ["the one", "zed"]}, require=["it"], **listed)
    grammar = compile_grammar(JsonSchema(SCHEMA), vocabulary)
    for tokens in walks(grammar, terms, vocabulary, count=10):
        assert banned.isdisjoint(tokens)
        assert "it" in json.loads(b"".join(map(texts.get, tokens)))["note"].casefold()
    assert not any(map(grammar.matcher(terms).advance, banned))


def test_free_text_takes_just_the_allowed_tokens(vocabulary):
    words = [t for t, data in text_tokens(vocabulary).items() if len(data) > 2 and data.isascii()]
    written = {t for walk in walks(None, Terms(allow_tokens=words[:5]), vocabulary) for t in walk}
    assert written == set(words[:5])


def test_a_banned_control_token_takes_its_branch_with_it(vocabulary):
    marker = min(vocabulary.control_tokens - {*vocabulary.end_tokens})
    grammar = compile_grammar(Gbnf(f'root ::= "a" <[{marker}]> "b" | "c"'), vocabulary)
    written = walks(grammar, Terms(ban_tokens=[marker]), vocabulary, count=5)
    assert list(written) == [vocabulary.encode("c")] * 5


def test_token_lists_that_leave_no_answer_are_refused(vocabulary):
    grammar = compile_grammar(Choice(["qz"]), vocabulary)
    for terms, message in [
        (Terms(ban_tokens=vocabulary.encode("q")), "cannot spell any answer"),
        (Terms(ban_tokens=vocabulary.end_tokens), "every end token"),
        (Terms(allow_tokens=[len(vocabulary)]), "allow_tokens: .* is not a token id"),
        (Terms(ban_tokens=[-1]), "ban_tokens: -1 is not a token id"),
    ]:
        with pytest.raises(TermsError, match=message):
            grammar.matcher(terms)


@pytest.mark.parametrize(
    ("given", "place"),
    [
        ({"lists": ["Al"]}, "lists"),
        ({"lists": {"names": "Al"}}, "lists['names']"),
        ({"lists": {"names": ["\ud800"]}}, "lists['names']"),
        ({"ban": "word"}, "ban"),
        ({"require": [""]}, "require"),
        ({"match_case": "no"}, "match_case"),
        ({"ban_tokens": ["the"]}, "ban_tokens"),
        ({"allow_tokens": [True]}, "allow_tokens"),
        ({"source": "text"}, "source"),
    ],
)
def test_malformed_terms_name_their_place(given, place):
    with pytest.raises(TermsError) as caught:
        Terms(**given)
    assert caught.value.place == place


@pytest.mark.parametrize(
    "stage",
    [
        lambda _: SpanAutomaton(("word " * 2_000,)),
        lambda slot: build_list_rule(slot, (f"name {number}" for number in range(5_000))),
        lambda _: PhraseScanner(
            PhraseAutomaton(PhraseTerms(HAN_WORDS, (), False)), MARKUP_BY_ROLE[roles.JSON]
        ),
    ],
    ids=["spans", "list", "phrases"],
)
def test_a_check_stops_each_long_stage(vocabulary, stage):
    class Stop(Exception):
        pass

    def stop():
        raise Stop

    # No value fits this slot, so the list is stopped while it is being filtered, or not at all.
    grammar = compile_grammar(JsonSchema({"type": "string", "pattern": "^x"}), vocabulary)
    tables = grammar.adapt_to(vocabulary).tables
    slot = RuleTables.extract(tables.automaton, len(tables.automaton.rules) - 1)
    with pytest.raises(Stop), interruptible(stop):
        stage(slot)
