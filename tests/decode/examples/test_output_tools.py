"""The turns of an agent's run, under the real model and the real encoder."""

import pytest

from edge_automata import Tools
from edge_decode.examples.output_tools import find_output_tools
from edge_decode.request import Request
from tests.decode.examples.test_tool_search import HOME, OFF_TOPIC, get_calls, tool

OSLO = ("get_weather", {"city_name": "Oslo"})
FIELDS = {"city": {"type": "string"}, "degrees": {"type": "integer"}}


def build_messages(text, name, arguments):
    return [
        {"role": "user", "content": text},
        {"role": "assistant", "tool_calls": [{"name": name, "arguments": arguments}]},
        {"role": "tool", "content": "It is 17 degrees in Oslo."},
    ]


@pytest.mark.parametrize(
    ("names", "choice", "outputs"),
    [
        ("get_weather final_result_A final_result_B", "auto", "final_result_A final_result_B"),
        ("get_weather WeatherReport", "required", "WeatherReport"),
        ("get_weather WeatherReport", "auto", ""),
        ("HassTurnOn HassBroadcast todo_get_items", "required", ""),
        ("Timer Lamp", "required", ""),
        ("Thermostat final_answer", "required", "final_answer"),
    ],
)
def test_which_tools_are_outputs(names, choice, outputs):
    spec = Tools([{"name": name} for name in names.split()], choice)
    assert find_output_tools(spec) == set(outputs.split())


@pytest.mark.parametrize("name", ["final_result", "Report"])
def test_the_output_comes_after_the_call_and_is_never_off_topic(engine, name):
    tools = Tools([*HOME, tool(name, "The weather in a city.", **FIELDS)], parallel=True)
    question = "What is the weather in Oslo?"
    assert get_calls(engine.generate(question, tools)) == [OSLO]
    final = engine.generate(build_messages(question, *OSLO), tools)
    assert get_calls(final) == [(name, {"city": "Oslo", "degrees": 17})]
    guidance = engine.prepare(Request(OFF_TOPIC, tools)).guidance
    assert (guidance.refusal, [it["name"] for it in guidance.described.tools]) == (None, [name])


def test_a_result_gets_text_unless_the_input_asked_for_more(engine):
    def guide(text):
        request = Request(build_messages(text, *OSLO), Tools(HOME, "auto"))
        return engine.prepare(request).guidance.described

    assert guide("What is the weather in Oslo?").tool_choice == "none"
    more = guide("Tell me the weather in Oslo and unlock the door")
    assert (more.tool_choice, [it["name"] for it in more.tools]) == ("auto", ["unlock_door"])
