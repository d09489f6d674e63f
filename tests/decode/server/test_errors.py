"""Requests that get an error, and the server's access checks."""

import json

import pytest

from edge_automata import Gbnf
from edge_decode.server.middleware import AccessPolicy
from tests.decode.server.servers import CHAT, JSON_TYPE, TEXT, chat, read_answer, serve_on_thread

PICTURE = [{"type": "image_url", "image_url": {"url": "data:,"}}]
TOOLS = [{"type": "function", "function": {"name": "f"}}]
ROOM = {"type": "string", "x-edge-list": "rooms"}
LONG = {"description": "a" * 100_000}
SCHEMA_PARAMETERS = {
    "json_schema": lambda schema: schema,
    "guided_json": json.dumps,
    "response_format": lambda schema: {"type": "json_schema", "json_schema": {"schema": schema}},
    "tools": lambda schema: [{"type": "function", "function": {"name": "f", "parameters": schema}}],
}


@pytest.mark.parametrize(
    ("options", "code", "param"),
    [
        ({"messages": None}, "missing_parameter", "messages"),
        (chat(PICTURE), "invalid_value", "messages[0].content[0].type"),
        (chat("a" * 400), "context_length_exceeded", "messages"),
        (chat("a" * 1_000_000), "context_length_exceeded", "messages"),
        ({"temperature": True}, "invalid_value", "temperature"),
        ({"top_p": 2}, "invalid_value", None),
        ({"n": 17}, "invalid_value", "n"),
        ({"top_logprobs": 2}, "invalid_value", "top_logprobs"),
        ({"logit_bias": {"word": 1}}, "invalid_value", "logit_bias"),
        ({"logit_bias": {"9999": 1}, "stream": True}, "invalid_value", None),
        (
            {"max_tokens": 1, "json_schema": {"const": "long"}, "on_length": "steer"},
            "invalid_value",
            None,
        ),
        ({"on_length": "cut"}, "invalid_value", "on_length"),
        (
            {"tools": [{"name": f"tool_{n}"} for n in range(126)]},
            "context_length_exceeded",
            "messages",
        ),
        ({"tool_choice": "required"}, "invalid_value", "tool_choice"),
        ({"tools": [{"type": "custom"}]}, "missing_parameter", "tools[0].name"),
        ({"tools": [{"name": "f", "params": {}}]}, "invalid_grammar", "tools"),
        ({"continue_final_message": True}, "invalid_value", None),
        ({"add_generation_prompt": False}, "invalid_value", "add_generation_prompt"),
        ({"chat_template_kwargs": {"messages": []}}, "invalid_value", None),
        ({"chat_template_kwargs": {"enable_thinking": "no"}}, "invalid_value", None),
        ({"think": True, "reasoning_effort": "none"}, "invalid_value", None),
        ({"json_schema": {"anyOf": [{"type": None}]}}, "invalid_grammar", "json_schema"),
        ({"chat_template_kwargs": LONG}, "invalid_value", None),
        ({"tools": TOOLS, "tool_choice": "g"}, "invalid_grammar", "tools"),
        ({"json_schema": ROOM}, "invalid_grammar", "json_schema"),
        ({"json_schema": ROOM, "lists": {"rooms": [1]}}, "invalid_grammar", "json_schema"),
        ({"json_schema": ROOM, "lists": {"rooms": []}}, "invalid_grammar", "json_schema"),
        (
            {"tools": TOOLS, "json_schema": {}, "lists": {"rooms": ["a"]}},
            "invalid_grammar",
            "json_schema",
        ),
        ({"grammar": "root ::= other"}, "invalid_grammar", "grammar"),
        ({"grammar": 'root ::= "a"', "json_schema": {}}, "invalid_value", "grammar"),
        ({"grammar_name": "../manifest"}, "invalid_value", "grammar_name"),
        ({"web_search_options": {}}, "unsupported_parameter", "web_search_options"),
        ({"mirostat": 2}, "unsupported_parameter", "mirostat"),
        ({"stop_token_ids": [1]}, "unsupported_parameter", "stop_token_ids"),
        ({"repeat_penalty": 2, "repetition_penalty": 3}, "invalid_value", "repeat_penalty"),
        ({"seed": 10**4300 - 1, "n": 2}, "invalid_value", "seed"),
        ({"logit_bias": {"1": True}}, "invalid_value", "logit_bias"),
        ({"logit_bias": [[1]]}, "invalid_value", "logit_bias"),
        ({"structured_outputs": {"tag": ""}}, "unsupported_parameter", "structured_outputs.tag"),
    ],
)
def test_a_bad_parameter(tiny, options, code, param):
    assert tiny.ask(CHAT, chat() | options).error == (400, code, param)


@pytest.mark.parametrize(
    ("body", "param"),
    [
        ({"prompt": [1, 2]}, "prompt"),
        ({"prompt": ["a"] * 9, "n": 2}, "prompt"),
        ({"prompt": "a", "echo": True}, "echo"),
    ],
)
def test_a_bad_completion(tiny, body, param):
    status, _, found = tiny.ask(TEXT, body).error
    assert (status, found) == (400, param)


@pytest.mark.parametrize(
    "body",
    [b"", b"{", b'"\xff"', b'"\\ud800"', b"[" * 100_000, b'{"n": NaN}', b'{"n": 1, "n": 2}'],
    ids=range(7),
)
def test_a_body_that_is_no_json(tiny, body):
    assert tiny.ask(CHAT, body).error == (400, "invalid_json", None)


def test_a_schema_that_cannot_be_enforced_is_reported_with_its_pointer(tiny):
    schema = {"properties": {"a": {"type": "string", "pattern": r"(.+)\1"}}}
    answer = tiny.ask(CHAT, chat(json_schema=schema, stream=True))
    assert answer.error == (400, "invalid_grammar", "json_schema")
    assert "#/properties/a/pattern" in answer.json["error"]["message"]


@pytest.mark.parametrize("parameter", SCHEMA_PARAMETERS)
@pytest.mark.parametrize(
    ("schema", "words"),
    [({"city": {"type": "string"}}, "a bare map"), ({"requried": ["a"]}, "#/requried")],
)
def test_a_mistaken_schema_is_a_bad_request(tiny, parameter, schema, words):
    answer = tiny.ask(CHAT, chat(**{parameter: SCHEMA_PARAMETERS[parameter](schema)}))
    assert (answer.status, answer.json["error"]["param"]) == (400, parameter)
    assert words in answer.json["error"]["message"]


def test_a_wrapped_schema_is_enforced(tiny):
    wrapped = {"name": "one", "strict": True, "schema": {"const": "a"}}
    assert tiny.ask(CHAT, chat(json_schema=wrapped)).content == '"a"'


def test_a_request_reads_no_file_and_no_url(tiny, tmp_path, monkeypatch):
    (file := tmp_path / "schema.json").write_text(json.dumps({"const": "from the file"}))
    monkeypatch.chdir(tmp_path)
    requests = [chat(grammar=str(file)), chat(grammar_name=str(file))]
    for target in (str(file), file.name, file.as_uri(), f"{tiny.url}/models"):
        schema = {"properties": {"a": {"$ref": target}}, "required": ["a"]}
        tool = {"type": "function", "function": {"name": "f", "parameters": schema}}
        based = {"$id": tmp_path.as_uri() + "/", **schema}
        requests += [chat(json_schema=schema), chat(json_schema=based), chat(tools=[tool])]
    for answer in (tiny.ask(CHAT, request) for request in requests):
        assert answer.status == 400
        assert "from the file" not in answer.text
    assert tiny.metric("requests_total", route="/v1/models") == 0


def test_an_unknown_route_or_method(tiny):
    assert tiny.ask("/v1/embeddings", {}).error == (404, "unknown_route", None)
    assert tiny.ask(CHAT).error == (405, "unknown_route", None)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://page.example"}, 403),
        ({"Host": "page.example:8000"}, 403),
        ({"Host": "127.0.0.1.page.example"}, 403),
        ({"Content-Type": "text/plain"}, 415),
        ({"Host": "LOCALHOST:8000", "Content-Type": "Application/JSON; charset=utf-8"}, 200),
        ({"Host": "[::1]:8000"}, 200),
    ],
)
def test_a_web_page_cannot_use_a_server_without_a_key(tiny, headers, status):
    assert tiny.ask(CHAT, chat(max_tokens=1), JSON_TYPE | headers).status == status


def test_a_key_guards_all_but_health(tiny_bundle):
    with serve_on_thread(tiny_bundle, AccessPolicy("right")) as server:
        assert server.ask("/health").json == {"status": "ok"}
        for path in (CHAT, "/v1/models", "/metrics", "/other"):
            assert server.ask(path).error == (401, "invalid_api_key", None)
        for given in ("Bearer wrong", "Bearer righ", "Bearer é", "Basic right", "right"):
            assert server.ask("/v1/models", None, {"Authorization": given}).status == 401
        headers = {"Authorization": "bearer right", "Host": "box.example"}
        assert server.ask("/v1/models", None, headers).status == 200


def test_a_body_that_is_too_large(tiny_bundle):
    with serve_on_thread(tiny_bundle, body_bytes=100) as server:
        assert server.ask(CHAT, chat("a" * 100)).error == (413, "request_too_large", None)
        assert server.ask(CHAT, iter([b" " * 60] * 2)).status == 413  # with no length given


def test_a_body_that_never_ends(tiny_bundle):
    with serve_on_thread(tiny_bundle, client_seconds=0.2) as server:
        connection = server.send(CHAT, b"{", JSON_TYPE | {"Content-Length": "50"})
        assert read_answer(connection).error == (408, "request_timeout", None)


def test_a_compile_that_takes_too_long(tiny_bundle):
    with serve_on_thread(tiny_bundle, compile_seconds=0.001) as server:
        answer = server.ask(CHAT, chat(structured_outputs={"regex": "[ab]*a[ab]{13}"}))
        assert answer.error == (400, "compile_timeout", "structured_outputs.regex")


def test_a_grammar_that_would_hold_the_model(tiny_bundle):
    with serve_on_thread(tiny_bundle, answer_seconds=0.05) as server:
        source = 'root ::= root root root | root root | "a"'
        server.engine.generate("Hi", Gbnf(source), 2, on_length="steer")  # so that it is compiled
        (a,) = server.engine.vocabulary.encode("a")
        answer = server.ask(CHAT, chat(grammar=source, logit_bias={a: 100}))
        assert answer.json["choices"][0]["finish_reason"] == "length"
        assert answer.json["usage"]["completion_tokens"] < 200


@pytest.mark.parametrize(
    "options",
    [
        {"messages": [{"role": "user", "content": ""}] * 400},
        {"messages": [{"role": "assistant", "tool_calls": [{"name": "f", "arguments": LONG}]}]},
        {"response_format": {"type": "json_schema", "json_schema": {"schema": {}, **LONG}}},
    ],
    ids=["messages", "arguments", "description"],
)
def test_what_cannot_fit_is_not_tokenized(tiny, monkeypatch, options):
    monkeypatch.delattr("edge_decode.inputs.chat.PromptEncoder.encode")
    assert tiny.ask(CHAT, chat() | options).error == (400, "context_length_exceeded", "messages")


def test_an_internal_error_is_logged_without_its_message(tiny, monkeypatch, caplog):
    def fail(prepared):
        raise KeyError("".join(["pri", "vate"]))

    monkeypatch.setattr(tiny.engine, "run", fail)
    assert tiny.ask(CHAT, chat()).error == (500, "server_error", None)
    last_event = tiny.ask(CHAT, chat(stream=True)).text.removeprefix("data: ")
    assert json.loads(last_event)["error"]["code"] == "server_error"
    assert "KeyError" in caplog.text
    assert "private" not in caplog.text
