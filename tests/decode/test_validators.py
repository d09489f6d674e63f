"""A Pydantic class that is still at hand checks the answer, whatever grammar was made of it."""

from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, Field, SecretStr, field_validator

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


def test_plain_data_has_what_a_validator_changed_and_loses_nothing(tiny, monkeypatch):
    class Login(BaseModel):
        name: Annotated[str, AfterValidator(str.upper)]
        tags: Annotated[list[int], AfterValidator(lambda tags: tags[:1])]
        key: SecretStr
        pin: int = Field(exclude=True)
        tries: int = 3

    script(monkeypatch, tiny, '{"name": "ada", "tags": [1, 2], "key": "k", "pin": 7}')
    grammar = compile_grammar(JsonSchema(Login), tiny.vocabulary, precompute=False)
    value = tiny.generate("x", grammar, describe=False).value
    assert value == {"name": "ADA", "tags": [1], "key": "k", "pin": 7}


def test_a_long_decimal_keeps_its_digits(tiny, monkeypatch):
    class Sums(BaseModel):
        exact: list[Decimal]
        near: float | str

    script(
        monkeypatch, tiny, '{"exact": [1234567890.123456789012], "near": 0.12345678901234567891}'
    )
    value = tiny.generate("x", Sums, describe=False).value
    assert (value.exact, value.near) == ([Decimal("1234567890.123456789012")], 0.12345678901234568)


def test_a_tools_arguments_keep_what_a_validator_changed(tiny, monkeypatch):
    class Room(BaseModel):
        name: Annotated[str, AfterValidator(str.upper)]

    def light(room: Room):
        """Lights a room."""

    script(monkeypatch, tiny, '{"name": "light", "arguments": {"room": {"name": "hall"}}}')
    result = tiny.generate("x", Tools([light], "light", format="json"), describe=False)
    assert result.value["calls"][0]["arguments"] == {"room": {"name": "HALL"}}
