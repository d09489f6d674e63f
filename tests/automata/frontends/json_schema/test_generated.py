"""Generated schemas against jsonschema, both ways: what is written is valid, and the reverse."""

import random

import pytest

from edge_automata import GrammarError
from tests.automata.frontends.json_schema.generated import random_schema, random_value
from tests.automata.frontends.json_schema.harness import compiled, spell
from tests.automata.frontends.json_schema.oracle import is_valid, random_answer

STATED_REFUSALS = ("uniqueItems", "running out", "too many")


def check(seed):
    """Returns whether the schema compiled."""
    rng = random.Random(seed)
    schema = random_schema(rng, rng.randint(1, 3))
    texts = [spell(random_value(rng)) for _ in range(40)]
    try:
        grammar = compiled(schema, extra_keys=True, key_order="any")
    except GrammarError as error:
        if "matches nothing" in error.reason:
            assert not [text for text in texts if is_valid(schema, text)], schema
        else:
            assert any(words in error.reason for words in STATED_REFUSALS), (schema, error)
        return False
    for text in texts:
        assert grammar.accepts(text) == is_valid(schema, text), (schema, text)
    whitespace = rng.choice(["spaced", "compact", "flexible"])
    try:
        grammars = [grammar, compiled(schema, whitespace=whitespace, extra_keys=seed % 2 == 0)]
    except GrammarError:
        assert seed % 2, schema  # only leaving out the undeclared keys can leave nothing
        grammars = [grammar]
    for answer in (random_answer(each, rng) for each in grammars for _ in range(4)):
        assert answer is None or is_valid(schema, answer), (schema, answer)
    return True


@pytest.mark.parametrize("batch", range(8))
def test_a_grammar_and_the_validator_agree(batch):
    outcomes = [check(seed) for seed in range(batch * 40, batch * 40 + 40)]
    assert sum(outcomes) >= 20  # most of the rest match nothing
