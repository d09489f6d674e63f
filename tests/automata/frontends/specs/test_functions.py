import json
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from typing import Annotated, Any, Literal, Optional

import jsonschema
import pytest
from pydantic import UUID4, BaseModel, Field, PositiveInt, TypeAdapter

from edge_automata import GrammarError, Tools, compile_grammar
from edge_automata.frontends.tools.arguments import call_function
from tests.families import family_vocabulary


class Colour(Enum):
    RED = "red"
    BLUE = "blue"


class Node(BaseModel):
    colour: Colour
    children: "list[Node]" = []


def taking(hint):
    def function(x):
        return x

    function.__annotations__ = {"x": hint}
    return function


def google(room: Literal["hall", "den"], level: int = 50, *, colour: Colour = Colour.RED):
    """Dim the lights
    of a room.

    Args:
        room: Where
            they are.
        level (int): In percent: 0 is off.

    Returns:
        colour: Not a parameter.
    """


def sphinx(room: Literal["hall", "den"], level: int = 50, *, colour: Colour = Colour.RED):
    """Dim the lights of a room.

    :param room: Where
        they are.
    :param int level: In percent: 0 is off.
    :returns: Nothing.
    """


@pytest.mark.parametrize("function", [google, sphinx])
def test_the_definition_comes_from_signature_and_docstring(function):
    properties = {
        "room": {"type": "string", "enum": ["hall", "den"], "description": "Where they are."},
        "level": {"type": "integer", "description": "In percent: 0 is off.", "default": 50},
        "colour": {"type": "string", "enum": ["red", "blue"], "default": "red"},
    }
    assert Tools([function]).tools[0] == {
        "name": function.__name__,
        "description": "Dim the lights of a room.",
        "parameters": {"type": "object", "properties": properties, "required": ["room"]},
    }


@pytest.mark.parametrize(
    ("hint", "given", "typed", "wrong"),
    [
        (int, 5.0, 5, 5.5),
        (float, 5, 5.0, "5"),
        (float | int, 5, 5, True),
        (bool, True, True, 1),
        (Optional[Colour], "red", Colour.RED, "RED"),  # noqa: UP045
        (Colour | None, None, None, 0),
        (Literal[Colour.BLUE, 1], "blue", Colour.BLUE, "red"),
        (list[Colour] | str, ["red"], [Colour.RED], ["pink"]),
        (dict[str, Colour], {"a": "red"}, {"a": Colour.RED}, {"a": 1}),
        (list[Any], [1, None], [1, None], {}),
        (Annotated[int, "A level", {"maximum": 9}], 9, 9, 10),
        (Annotated[int, Field(le=9, description="A level")], 9, 9, 10),
        (Annotated[int | None, Field(le=9)], None, None, 10),
        (Annotated[list[Colour], Field(max_length=1)], ["red"], [Colour.RED], ["red", "red"]),
        (Annotated[list[Colour] | None, Field(max_length=1)], ["red"], [Colour.RED], ["red"] * 2),
        (Annotated[Colour, Field(description="A colour")], "red", Colour.RED, "pink"),
        (list[None], [None], [None], [0]),
        (Literal[1, True], True, True, False),
        (
            list[Node],
            [{"colour": "red", "children": [{"colour": "blue"}]}],
            [Node(colour=Colour.RED, children=[Node(colour=Colour.BLUE)])],
            [{"colour": "red", "children": [{}]}],
        ),
    ],
)
def test_a_type_gives_a_schema_and_gets_its_values_back(hint, given, typed, wrong):
    spec = Tools([taking(hint)])
    compile_grammar(spec, family_vocabulary("small_bytes"), precompute=False)
    validator = jsonschema.Draft202012Validator(spec.tools[0]["parameters"])
    assert validator.is_valid({"x": given})
    assert not validator.is_valid({"x": wrong})
    assert repr(call_function(taking(hint), {"x": given})) == repr(typed)


@dataclass
class Stay:
    arrives: date


@pytest.mark.parametrize(
    ("hint", "given", "wrong"),
    [
        (datetime, "2025-06-02T09:15:00", "2025-06-02T23:59:60Z"),
        (list[timedelta] | None, ["PT1.5S"], ["soon"]),
        (Annotated[Decimal, "A price", Field(decimal_places=2)], "1.25", 1.255),
        (UUID4, "7c1e52a0-3b9d-4f68-9a14-d05e6c2b8f73", "7c1e52a0-3b9d-1f68-9a14-d05e6c2b8f73"),
        (PositiveInt, 1, 0),
        (dict[int, Colour], {"1": "red"}, {"one": "red"}),
        (tuple[int, Stay], [1, {"arrives": "2025-06-02"}], [1, {"arrives": "Monday"}]),
        (Annotated[str, Field(pattern=r"^\w+$")], "Malmö", "New York"),
    ],
)
def test_a_type_that_pydantic_reads_is_held_to_what_it_accepts(hint, given, wrong):
    spec = Tools([taking(hint)], format="json")
    grammar = compile_grammar(spec, family_vocabulary("small_bytes"), precompute=False)
    for value in (given, wrong):
        text = json.dumps({"name": "function", "arguments": {"x": value}}, ensure_ascii=False)
        assert grammar.accepts(text) == (value is given)
    assert call_function(taking(hint), {"x": given}) == TypeAdapter(hint).validate_json(
        json.dumps(given)
    )


def untyped(x): ...
def variadic(*x: int): ...
def fielded(x: int = Field(ge=0)): ...


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (untyped, "tool untyped: the parameter x has no type"),
        (variadic, "passes each argument by name"),
        (lambda: 1, "not a named function"),
        (taking("Missing"), "signature cannot be read"),
        (taking("a number"), "signature cannot be read"),
        (taking("pytest.Missing"), "signature cannot be read"),
        (taking([int]), "tool function"),
        (taking(dict[str]), "has no JSON form"),
        (taking(range), "tool function, parameter x: .* has no JSON form"),
        (taking(tuple[Annotated[int, {"minimum": 0}]]), "metadata inside it"),
        (taking(Annotated[int, range(5)]), "cannot be enforced"),
        (taking(Annotated[str, Field(ge=0)]), "ge bounds a number"),
        (taking(Annotated[list[Annotated[int, {"minimum": 0}]], Field()]), "metadata inside it"),
        (fielded, "the default of x is a Field"),
    ],
)
def test_what_cannot_be_enforced_is_refused(function, message):
    with pytest.raises(GrammarError, match=message):
        Tools([function])
