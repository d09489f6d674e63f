import pytest

from edge_automata import Tools


@pytest.mark.parametrize(
    ("tool", "argument", "said", "value"),
    [
        ("restart", "name", "Restart nginx", "nginx"),
        ("weather", "city_name", "is it raining in lima", "lima"),
    ],
)
def test_the_placeholder_for_a_tool_is_not_copied_into_an_argument(
    engine, tool, argument, said, value
):
    parameters = {"properties": {argument: {"type": "string"}}, "required": [argument]}
    (call,) = engine.generate(said, Tools([{"name": tool, "parameters": parameters}])).value[
        "calls"
    ]
    assert call["arguments"][argument].lower() == value
