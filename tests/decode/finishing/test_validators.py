"""A Pydantic class that is still at hand checks the answer, whatever grammar was made of it."""

from decimal import Decimal

import pytest
from pydantic import BaseModel, field_validator

from edge_automata import JsonSchema, Template, Tools, compile_grammar
from edge_decode import AnswerError
from tests.decode.scripted import script


class Even(BaseModel):
    n: int

    @field_validator("n")
    @classmethod
    def even(cls, n):
        assert n % 2 == 0, "odd"
        return n


def count(numbers: list[Even] | None):
    """Counts."""


CALL = '{"name": "count", "arguments": {"numbers": [%s]}}'


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize(
    ("spec", "frame"),
    [
        (JsonSchema(Even), "%s"),
        (Template("<{a}>", {"a": Even}), "<%s>"),
        (Tools([count]), CALL),
        (Template("<{a}>", {"a": Tools([count])}), f"<{CALL}>"),
    ],
)
def test_validators_run(tiny, monkeypatch, spec, frame, is_compiled):
    script(monkeypatch, tiny, frame % '{"n": 3}', frame % '{"n": 4}')
    grammar = compile_grammar(spec, tiny.vocabulary, precompute=False) if is_compiled else spec
    with pytest.raises(AnswerError, match="odd"):
        tiny.generate("x", grammar, 70, describe=False, retries=0)
    assert tiny.generate("x", grammar, 70, describe=False).text == frame % '{"n": 4}'


def test_a_compiled_grammar_gives_plain_data(tiny, monkeypatch):
    script(monkeypatch, tiny, '{"n": 4}')
    grammar = compile_grammar(JsonSchema(Even), tiny.vocabulary)
    assert tiny.generate("x", grammar, describe=False).value == {"n": 4}


def test_a_long_decimal_keeps_its_digits(tiny, monkeypatch):
    class Sums(BaseModel):
        exact: list[Decimal]
        near: float | str

    script(
        monkeypatch, tiny, '{"exact": [1234567890.123456789012], "near": 0.12345678901234567891}'
    )
    value = tiny.generate("x", Sums, describe=False).value
    assert (value.exact, value.near) == ([Decimal("1234567890.123456789012")], 0.12345678901234568)
