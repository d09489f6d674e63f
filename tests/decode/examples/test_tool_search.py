"""Tools with no examples, under the real model and the real encoder."""

import shutil

import pytest

from edge_automata import Tools
from edge_decode import Engine
from edge_decode.request import Request


def tool(name, description, **properties):
    parameters = {"properties": properties, "required": list(properties)}
    return {"name": name, "description": description, "parameters": parameters}


HOME = [
    tool("unlock_door", "Unlock the front door."),
    tool("set_timer", "Start a countdown timer.", minutes={"type": "integer"}),
    tool("cancel_timer", "Cancel the running timer."),
    tool("get_weather", "Get the weather in a city.", city_name={"type": "string"}),
]
OFF_TOPIC = "Who wrote the best poems about whales?"


def get_calls(result):
    return [(call["name"], call["arguments"]) for call in result.value["calls"]]


@pytest.mark.parametrize(
    ("prompt", "call"),
    [
        ("Cancel the timer", ("cancel_timer", {})),
        ("Will it rain in Oslo?", ("get_weather", {"city_name": "Oslo"})),
    ],
)
@pytest.mark.parametrize("choice", ["required", "auto"])
def test_input_on_topic_gets_its_tool(engine, prompt, call, choice):
    assert get_calls(engine.generate(prompt, Tools(HOME, choice))) == [call]


def test_off_topic_input_is_declined_without_the_model(engine):
    result = engine.generate(OFF_TOPIC, Tools(HOME))
    assert (result.finish_reason, result.stats.forward_passes) == ("declined", 0)
    assert "off-topic" in result.refusal
    assert get_calls(engine.generate(OFF_TOPIC, Tools(HOME), 40, on_length="steer", decline=False))


@pytest.mark.parametrize("prompt", ["I like quinoa", "Giraffes are herbivores"])
def test_rare_english_words_are_not_taken_for_another_language(engine, prompt):
    assert "off-topic" in engine.generate(prompt, Tools(HOME)).refusal


def test_an_optional_argument_that_the_input_gives_is_kept(engine):
    counts = {name: {"type": "integer"} for name in ("adults", "children")}
    hotels = tool("find_hotels", "Find hotels.", city={"type": "string"}, **counts)
    hotels["parameters"]["required"] = ["city"]
    result = engine.generate("Find hotels in Rome for 2 adults and 2 children", Tools([hotels]))
    assert get_calls(result) == [("find_hotels", {"city": "Rome", "adults": 2, "children": 2})]


def test_off_topic_input_gets_text_where_that_is_allowed(engine):
    value = engine.generate(OFF_TOPIC, Tools(HOME, "auto"), 8, on_length="steer").value
    assert (bool(value["text"]), value["calls"]) == (True, [])


@pytest.mark.parametrize(
    ("prompt", "tools"),
    [
        ("Wer schrieb die besten Gedichte über Wale?", Tools(HOME)),
        ("谁写了关于鲸鱼的诗", Tools(HOME)),
        ("Mets de la musique", Tools(HOME)),
        (OFF_TOPIC, Tools(HOME, "unlock_door")),
        (OFF_TOPIC, Tools([tool("web_search", "Search the web.")])),
        (OFF_TOPIC, Tools([tool("record_sentiment", "Stores a sentiment.")])),
        (OFF_TOPIC, Tools([*HOME, tool("final_result", "Ends the conversation.")])),
        (
            [
                {"role": "user", "content": "Weather in Oslo?"},
                {"role": "assistant", "content": "Rain."},
                {"role": "user", "content": "And after that?"},
            ],
            Tools(HOME),
        ),
    ],
)
def test_what_the_encoder_cannot_judge_is_not_called_off_topic(engine, prompt, tools):
    assert engine.prepare(Request(prompt, tools)).guidance.refusal is None


def test_parallel_calls_keep_the_tool_of_each_clause(engine):
    prompt = "Set a timer for 5 minutes and tell me if it rains in Oslo"
    tokens = engine.prepare(Request(prompt, Tools(HOME, parallel=True))).prompt
    text = b"".join(engine.vocabulary.token_bytes[token] for token in tokens)
    assert (b"set_timer" in text, b"get_weather" in text, b"unlock" in text) == (True, True, False)


def test_500_tools_fit_a_small_prompt(engine):
    others = [tool(f"read_sensor_{n}", f"Read the value of sensor {n}.") for n in range(496)]
    result = engine.generate("Set a timer for 12 minutes", Tools([*others, *HOME]))
    assert get_calls(result) == [("set_timer", {"minutes": 12})]
    assert result.stats.prompt_tokens < 200


def test_a_bundle_without_an_encoder_still_calls(bundle, tmp_path):
    copy = shutil.copytree(bundle, tmp_path / "bundle")
    shutil.rmtree(copy / "encoder")
    assert get_calls(Engine.load(copy).generate("Set a timer for 12 minutes", Tools(HOME[1:2])))
