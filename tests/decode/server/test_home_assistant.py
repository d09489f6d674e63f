"""Home Assistant's requests, with the real tokenizer, encoder and context, and a scripted model."""

import json

import pytest

from tests.decode.server.home_assistant import build_request, build_result, read_stream
from tests.decode.server.servers import chat, serve_scripted, write_calls

LAMP = ("HassTurnOn", {"name": "Kitchen Lamp", "domain": ["light"]})
TIMER = ("HassStartTimer", {"minutes": 5})


@pytest.fixture(scope="module")
def server(bundle):
    with serve_scripted(bundle) as running:
        yield running


def ask(server, request, answer):
    server.say(answer)
    reply = server.client.chat.completions.create(**request)
    return read_stream(reply) if request["stream"] else reply.choices[0].message.to_dict()


def list_calls(message):
    functions = (call["function"] for call in message["tool_calls"])
    return [(function["name"], json.loads(function["arguments"])) for function in functions]


@pytest.mark.parametrize("stream", [False, True])
def test_the_trial_request_of_its_setup(server, stream):
    function = {"name": "test_function", "description": "Test function."}
    function["parameters"] = {"type": "object", "properties": {}}
    tools = [{"type": "function", "function": function}]
    request = chat("What is the capital of France?", tools=tools, max_tokens=3, stream=stream)
    assert ask(server, request | {"temperature": 0}, "It is Paris, of course.")["content"] == (
        "It is Paris"
    )


@pytest.mark.parametrize("stream", [False, True])
def test_two_calls_their_results_and_a_reply(server, stream):
    user = {"role": "user", "content": "Turn on the kitchen lamp and start a timer for 5 minutes"}
    called = ask(server, build_request(user, stream=stream), write_calls(LAMP, TIMER))
    assert (called["role"], list_calls(called)) == ("assistant", [LAMP, TIMER])
    request = build_request(user, called, *map(build_result, called["tool_calls"]), stream=stream)
    assert ask(server, request, "Both are done.")["content"] == "Both are done."


def test_the_state_of_every_device_fits_the_default_context(server):
    user = {"role": "user", "content": "What is the present state of the sensors?"}
    called = ask(server, build_request(user), write_calls(("GetLiveContext", {})))
    earlier = [user, called, *map(build_result, called["tool_calls"])]
    reply = ask(server, build_request(*earlier), "All are off.")
    assert reply["content"] == "All are off."
    request = build_request(
        *earlier, reply, {"role": "user", "content": "Turn on the kitchen lamp"}
    )
    assert list_calls(ask(server, request, write_calls(LAMP))) == [LAMP]


def test_the_fields_that_local_openai_llm_adds(server):
    user = {"role": "user", "content": [{"type": "text", "text": "Turn on the kitchen lamp"}]}
    extra = {"chat_template_kwargs": {"enable_thinking": False}, "metadata": {"session_id": "1"}}
    request = build_request(user) | {"parallel_tool_calls": False, "extra_body": extra}
    assert list_calls(ask(server, request, write_calls(LAMP))) == [LAMP]
