"""Tools as clients write them in a chat, with a scripted model."""

import json

import pytest
from openai.types.chat import ChatCompletion

from tests.decode.server.servers import CHAT, chat, serve_scripted, write_calls

PING = {"type": "function", "function": {"name": "ping"}}
NOTE = {"type": "custom", "custom": {"name": "note", "format": {"type": "text"}}}


def build_custom(syntax, definition):
    format = {"type": "grammar", "grammar": {"syntax": syntax, "definition": definition}}
    return {"type": "custom", "custom": {"name": "book", "description": "Book.", "format": format}}


BOOK = build_custom("regex", "[A-D][0-9]{2}")
LARK = build_custom("lark", 'start: "B" /[0-9]{2,90}/')
REWRITE = "input for the tool book. Book."


@pytest.fixture(scope="module")
def server(tiny_bundle):
    with serve_scripted(tiny_bundle, context=1024) as running:
        yield running


def ask(server, text="Hi", **options):
    """Returns the choice, and each call without its id. A stream must have the same calls."""
    request = chat(text, **options)
    [choice] = ChatCompletion.model_validate_json(
        server.ask(CHAT, request).text, strict=True
    ).choices
    calls = [call.to_dict()[call.type] for call in choice.message.tool_calls or ()]
    deltas = (
        it["choices"][0]["delta"] for it in server.ask(CHAT, request | {"stream": True}).chunks
    )
    assert [call[call["type"]] for it in deltas for call in it.get("tool_calls", ())] == calls
    return choice, calls


@pytest.mark.parametrize(
    ("book", "draft", "text"),
    [
        (LARK, "B34", "B34"),
        (LARK, "room twelve", "B12"),
        (build_custom("regex", r"(?i)\w+"), "é1", "é1"),
        (build_custom("regex", r"(?i)\w+"), "b 1", "B12"),
    ],
)
def test_an_input_is_written_again_only_if_its_grammar_refuses_it(server, book, draft, text):
    server.say(write_calls(("book", {"input": draft}), ("ping", {})), {REWRITE: "B12"})
    choice, calls = ask(server, tools=[PING, book, NOTE], decline=False)
    assert (choice.finish_reason, calls) == ("tool_calls", [{"name": "book", "input": text}])


def test_a_tool_with_a_plain_regex_is_called_several_times(server):
    """A schema's `\\S` matches U+0085, and that of a `Regex` does not."""
    server.say(write_calls(*(("book", {"input": it}) for it in ("A1", "B\x85"))), {REWRITE: "B2"})
    _, calls = ask(server, tools=[build_custom("regex", r"[A-D]\S")], decline=False)
    assert [call["input"] for call in calls] == ["A1", "B2"]


def test_custom_tools_of_plain_text_and_functions_are_called_together(server):
    server.say(write_calls(("note", {"input": 'a "b"\né'}), ("ping", {})))
    _, calls = ask(server, 'a "b"\né', tools=[PING, NOTE], decline=False)
    assert calls == [{"name": "note", "input": 'a "b"\né'}, {"name": "ping", "arguments": "{}"}]


@pytest.mark.parametrize(("on_length", "inputs"), [("error", []), ("steer", ["B" + "1" * 59])])
def test_an_input_that_runs_out_of_tokens_is_marked(server, on_length, inputs):
    server.say(write_calls(("book", {"input": "x"})), {REWRITE: "B" + "1" * 80})
    named = {"type": "custom", "custom": {"name": "book"}}
    choice, calls = ask(server, tools=[LARK], tool_choice=named, max_tokens=60, on_length=on_length)
    assert (choice.finish_reason, [call["input"] for call in calls]) == ("length", inputs)


@pytest.mark.parametrize("book", [BOOK, build_custom("regex", "(?i)[A-D][0-9]{2}")])
def test_an_input_that_the_grammar_would_bend_is_declined(server, book):
    server.say(write_calls(("book", {"input": "B123"})), {REWRITE: "B123"})
    choice, calls = ask(server, "Book B123", tools=[book], tool_choice="required")
    assert (calls, "B123" in choice.message.refusal) == ([], True)


def test_an_earlier_custom_call_is_shown_to_the_model(server):
    server.say("Done.")
    call = {"id": "1", "type": "custom", "custom": {"name": "book", "input": "B12"}}
    request = chat(temperature=0)
    request["messages"] += [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "ok"},
    ]
    assert server.ask(CHAT, request).content == "Done."
    assert write_calls(("book", {"input": "B12"})) in server.prompt


def test_the_empty_strings_of_go(server):
    server.say("Done.")
    messages = [
        {"role": "user", "content": "Hi", "tool_call_id": ""},
        {"role": "assistant", "tool_calls": [{"id": "1", "name": "ping", "arguments": "{}"}]},
        {"role": "tool", "tool_call_id": "1"},
    ]
    assert server.ask(CHAT, chat(messages=messages, temperature=0)).content == "Done."


def test_allowed_tools_rule_out_the_others(server):
    server.say(write_calls(("note", {"input": "a"})))
    choice = {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [PING]}}
    _, calls = ask(server, tools=[NOTE, PING], tool_choice=choice, parallel_tool_calls=False)
    assert calls == [{"name": "ping", "arguments": "{}"}]


def test_null_keywords_are_unset_but_null_values_stay(server):
    unset = {"description": None, "enum": None, "items": None}
    inner = {"type": "object", "properties": None, "required": None}
    properties = {"a": {"anyOf": [inner], **unset}, "required": {"const": None}}
    schema = {"type": "object", "properties": properties, "required": ["a", "required"]}
    value = {"a": {}, "required": None}
    server.say(json.dumps(value))
    assert json.loads(ask(server, json_schema=schema)[0].message.content) == value
    tools = [{"type": "function", "function": {"name": "f", "parameters": schema}}]
    server.say(write_calls(("f", value)))
    [call] = ask(server, tools=tools, tool_choice="f")[1]
    assert json.loads(call["arguments"]) == value


@pytest.mark.parametrize(
    ("tool", "code", "param"),
    [
        (build_custom("regex", "[a-"), "invalid_grammar", "custom.format.grammar.definition"),
        (build_custom("gbnf", "a"), "invalid_value", "custom.format.grammar.syntax"),
        ({"type": "custom", "name": "f", "grammar": "a"}, "unsupported_parameter", "grammar"),
    ],
)
def test_a_bad_tool_is_refused_even_if_it_would_not_be_called(server, tool, code, param):
    answer = server.ask(CHAT, chat(tools=[PING, tool], stream=True))
    assert answer.error == (400, code, f"tools[1].{param}")
