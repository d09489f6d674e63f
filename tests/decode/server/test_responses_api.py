"""/v1/responses through OpenAI's SDK, whose types and stream reader are the oracle."""

import json

import openai
import pytest
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import BaseModel, TypeAdapter

from tests.decode.server.servers import CHAT, RESPONSES, serve_scripted, write_calls

EVENT = TypeAdapter(ResponseStreamEvent)
TEXT_KEYS = ("text", "refusal", "arguments", "input")
QUESTION = {"role": "user", "content": "Weather in Oslo?"}
OSLO, LIMA = ("get_weather", {"city": "Oslo"}), ("get_weather", {"city": "Lima"})
REPORT = {"city": "Oslo", "degrees": 17}


class Report(BaseModel):
    city: str
    degrees: int


def build_tool(name, **types):
    properties = {key: {"type": kind} for key, kind in types.items()}
    schema = {"type": "object", "properties": properties, "required": list(types)}
    return {"type": "function", "name": name, "parameters": schema, "strict": True}


WEATHER = build_tool("get_weather", city="string")
FINAL = build_tool("final_result", city="string", degrees="integer")
FORMAT = {"type": "json_schema", "name": "report", "schema": FINAL["parameters"], "strict": True}


@pytest.fixture(scope="module")
def server(tiny_bundle):
    with serve_scripted(tiny_bundle, context=2048) as running:
        yield running


def summarize(response):
    unique = {"id", "call_id", "parsed_arguments"}
    items = [{k: v for k, v in it.to_dict().items() if k not in unique} for it in response.output]
    return response.status, items, response.usage.output_tokens


def ask_both_ways(server, answer, **request):
    """Returns the response, after checking that a stream's events are in order and add up to it."""
    server.say(answer)
    request = {"model": "any", "input": [QUESTION], "temperature": 0, **request}
    whole = Response.model_validate_json(server.ask(RESPONSES, request).text, strict=True)
    raw = server.ask(RESPONSES, request | {"stream": True}).chunks
    events = [EVENT.validate_json(json.dumps(event), strict=True) for event in raw]
    assert [event.sequence_number for event in events] == list(range(len(events)))
    assert (events[0].type, events[0].response.output) == ("response.created", [])
    assert events[-1].type == f"response.{whole.status}"
    streamed = events[-1].response
    assert summarize(streamed) == summarize(whole)
    opened = [it.item.id for it in events if it.type == "response.output_item.added"]
    assert opened == [item.id for item in streamed.output]
    assert [it.item for it in events if it.type == "response.output_item.done"] == streamed.output
    for item in streamed.output:
        text = "".join(it.delta for it in events if "delta" in it.type and it.item_id == item.id)
        part = item.content[0] if item.type == "message" else item
        assert text.endswith(next(filter(None, map(part.to_dict().get, TEXT_KEYS)), ""))
    return whole


def test_text_is_the_answer_of_a_chat_with_the_same_messages(server):
    parts = [{"type": "input_text", "text": "a"}, {"type": "input_text", "text": "b"}]
    items = [{"role": "developer", "content": "t"}, {"role": "user", "content": parts}]
    response = ask_both_ways(server, "Sunny, é.", instructions="s", input=items)
    assert (response.output_text, response.instructions) == ("Sunny, é.", "s")
    prompt = server.prompt
    messages = [{"role": "system", "content": "s\n\nt"}, {"role": "user", "content": "a\nb"}]
    usage = server.ask(CHAT, {"messages": messages, "temperature": 0}).json["usage"]
    assert (server.prompt, usage["total_tokens"]) == (prompt, response.usage.total_tokens)


def test_an_empty_answer_is_an_empty_message(server):
    assert ask_both_ways(server, "", input="Hi").output[0].content[0].text == ""


def test_the_sdk_parses_a_typed_output(server):
    server.say(json.dumps(REPORT))
    request = {"model": "any", "input": "It is 17 in Oslo", "text_format": Report}
    assert server.client.responses.parse(**request).output_parsed == Report(**REPORT)
    with server.client.responses.stream(**request) as stream:
        assert stream.get_final_response().output_parsed == Report(**REPORT)


def test_an_agent_whose_output_is_a_text_format(server):
    """The requests of the OpenAI Agents SDK."""
    request = {"instructions": "Help.", "include": [], "reasoning": {"effort": "none"}}
    request |= {"tools": [WEATHER], "text": {"format": FORMAT, "verbosity": "low"}}
    calls = ask_both_ways(server, write_calls(OSLO, LIMA), input="Oslo and Lima?", **request).output
    assert [(call.name, json.loads(call.arguments)) for call in calls] == [OSLO, LIMA]
    outputs = [
        {"type": "function_call_output", "call_id": call.call_id, "output": output}
        for call, output in zip(calls, ("17 here", "25 there"), strict=True)
    ]
    items = [QUESTION, *(call.to_dict() for call in calls), *reversed(outputs)]
    request["tool_choice"] = "none"
    final = ask_both_ways(server, json.dumps(REPORT), input=items, **request)
    assert json.loads(final.output_text) == REPORT
    assert write_calls(OSLO, LIMA) in server.prompt
    assert server.prompt.index("17 here") < server.prompt.index("25 there")


def test_an_agent_whose_output_is_a_tool(server):
    """The requests of Pydantic AI, which also sends back messages and reasoning."""
    items = [
        QUESTION,
        {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "hm"}]},
        ask_both_ways(server, "Let me see.").output[0].to_dict(),
        {"type": "function_call", "call_id": "1", "name": "get_weather", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "1", "output": "17"},
    ]
    request = {"input": items, "tools": [WEATHER, FINAL], "tool_choice": "required"}
    [call] = ask_both_ways(server, write_calls(("final_result", REPORT)), **request).output
    assert (call.name, json.loads(call.arguments)) == ("final_result", REPORT)
    assert 'Let me see.\n{"name": "get_weather"' in server.prompt
    assert "hm" not in server.prompt


def test_a_custom_tool_and_its_output(server):
    format = {"type": "grammar", "syntax": "regex", "definition": '"[a-z]+"'}
    request = {"tools": [{"type": "custom", "name": "say", "format": format}]}
    request["tool_choice"] = {"type": "custom", "name": "say"}
    [call] = ask_both_ways(server, write_calls(("say", {"input": '"hi"'})), **request).output
    assert (call.type, call.name, call.input) == ("custom_tool_call", "say", '"hi"')
    output = {"type": "custom_tool_call_output", "call_id": call.call_id, "output": "said"}
    ask_both_ways(server, "Done.", input=[QUESTION, call.to_dict(), output])
    assert "Result of say: said" in server.prompt


@pytest.mark.parametrize(
    ("options", "output"),
    [
        ({"text": {"format": FORMAT}}, ['{"city']),
        ({"tools": [WEATHER], "tool_choice": "required"}, []),
    ],
)
def test_a_cut_answer_is_incomplete(server, options, output):
    response = ask_both_ways(server, json.dumps(REPORT), max_output_tokens=5, **options)
    assert response.incomplete_details.reason == "max_output_tokens"
    assert [(it.status, it.content[0].text) for it in response.output] == [
        ("incomplete", text) for text in output
    ]


def test_a_declined_answer_is_a_refusal_and_its_text_is_never_done(server):
    schema = json.loads(json.dumps(FINAL["parameters"]))
    schema["properties"]["degrees"]["maximum"] = 60
    request = {"input": "Oslo has 170 degrees", "text": {"format": FORMAT | {"schema": schema}}}
    [message] = ask_both_ways(server, '{"city": "Oslo", "degrees": 170}', **request).output
    assert [(part.type, "170" in part.refusal) for part in message.content] == [("refusal", True)]
    # A city that no draft can guess, so that the answer takes several passes.
    server.say('{"city": "Kvaløysletta", "degrees": 170}')
    with server.client.responses.stream(model="any", **request) as stream:
        kinds = {event.type for event in stream}
        assert stream.get_final_response().output_text == ""
    assert "response.output_text.delta" in kinds
    assert "response.output_text.done" not in kinds


def test_logprobs(server):
    response = ask_both_ways(server, "ab", include=["message.output_text.logprobs"], top_logprobs=2)
    scores = response.output[0].content[0].logprobs
    assert [(it.token, len(it.top_logprobs)) for it in scores] == [("a", 2), ("b", 2)]


@pytest.mark.parametrize(
    ("options", "code", "param"),
    [
        ({"previous_response_id": "resp_1"}, "unsupported_parameter", "previous_response_id"),
        ({"conversation": {"id": "c"}}, "unsupported_parameter", "conversation"),
        ({"background": True}, "unsupported_parameter", "background"),
        ({"input": [{"type": "item_reference"}]}, "unsupported_parameter", "input[0].type"),
        ({"input": [{"type": "web_search_call"}]}, "unsupported_parameter", "input[0].type"),
        ({"tools": [{"type": "web_search"}]}, "unsupported_parameter", "tools[0].type"),
        ({"input": None}, "missing_parameter", "input"),
        ({"input": "a" * 3000, "truncation": "auto"}, "context_length_exceeded", "input"),
        (
            {"text": {"format": FORMAT | {"schema": {"type": "x"}}}},
            "invalid_grammar",
            "text.format",
        ),
        ({"n": 2}, "invalid_value", "n"),
    ],
)
def test_a_bad_request(server, options, code, param):
    assert server.ask(RESPONSES, {"input": "Hi", "stream": True} | options).error == (
        400,
        code,
        param,
    )


def test_a_number_that_the_response_could_not_repeat_is_refused(server):
    body = b'{"input": "Hi", "metadata": {"size": 1e999}}'
    assert server.ask(RESPONSES, body).error == (400, "invalid_value", "metadata")


def test_a_failure_in_a_stream_is_an_event_that_the_sdk_raises(server, monkeypatch):
    monkeypatch.setattr(server.engine, "run", lambda prepared: 1 / 0)
    text = server.ask(RESPONSES, {"input": "Hi", "stream": True}).text
    assert EVENT.validate_json(text.rpartition("data: ")[2]).sequence_number == 2
    with pytest.raises(openai.APIError, match="the server failed"):
        list(server.client.responses.create(model="any", input="Hi", stream=True))
