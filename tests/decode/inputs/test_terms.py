"""Terms through the whole engine, on a model with random weights, which wants none of them."""

import pytest

from edge_automata import GrammarError
from edge_decode import RequestError, Sampling

FIELDS = {
    "to": {"type": "string", "x-edge-list": "names"},
    "say": {"type": "string", "x-edge-extract": True},
    "note": {"type": "string"},
}
MESSAGE = {"type": "object", "properties": FIELDS, "required": list(FIELDS)}
SAID = 'tell "Al" hi'


@pytest.mark.parametrize("seed", range(6))
def test_every_term_holds_within_the_budget(tiny, seed):
    value = tiny.generate(
        SAID,
        grammar=MESSAGE,
        describe=False,
        max_tokens=45 + 3 * seed,
        sampling=Sampling(temperature=2.0, seed=seed),
        lists={"names": ["Al", "Bo", "Eve"]},
        ban=["e"],
        require=["Ok"],
        on_length="steer",
        decline=False,
    ).value
    assert value["to"] in ("Al", "Bo")
    assert value["say"] in SAID
    assert "e" not in (value["say"] + value["note"]).casefold()
    assert "ok" in value["note"].casefold()


def test_free_text_is_steered_through_a_required_phrase(tiny):
    result = tiny.generate("hi", max_tokens=16, require=["Thank you"], match_case=True)
    assert "Thank you" in result.text
    with pytest.raises(RequestError, match="Raise max_tokens"):
        tiny.generate("hi", max_tokens=1, require=["Thank you"])


def test_forced_text_holds_no_banned_token(tiny):
    forced = {"const": "the one in the other"}
    usual = tiny.generate("hi", grammar=forced, describe=False).token_ids
    banned = {token for token in usual if len(tiny.vocabulary.token_bytes[token]) > 1}
    result = tiny.generate("hi", grammar=forced, describe=False, ban_tokens=banned)
    assert banned
    assert banned.isdisjoint(result.token_ids)
    assert result.value == forced["const"]


def test_a_slot_needs_its_list(tiny):
    with pytest.raises(GrammarError, match="the list 'names'"):
        tiny.generate(SAID, grammar=MESSAGE)


def test_an_answer_is_written_in_just_the_allowed_tokens(engine):
    schema = {"properties": {"city": {"type": "string"}}, "required": ["city"], "type": "object"}
    tokens = engine.vocabulary.encode('{"city": "Paris"}')
    for beams in (None, 2):
        result = engine.generate("I live in Paris.", schema, 20, allow_tokens=tokens, beams=beams)
        assert (result.token_ids, result.finish_reason) == (tokens, "stop")
