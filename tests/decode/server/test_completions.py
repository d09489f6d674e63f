"""What each parameter does to an answer. The library is the oracle, on the tiny bundle."""

import json
import re
import shutil

import pytest
from click.testing import CliRunner
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from edge_decode import Sampling
from edge_decode.cli import main
from edge_decode.server.fields import FieldReader
from edge_decode.server.model import ServedModel
from edge_decode.server.requests import parse_chat_request
from tests.decode.server.servers import CHAT, TEXT, chat, serve_on_thread

SEVEN = {"type": "integer", "minimum": 7, "maximum": 7}
FORMAT = {"type": "json_schema", "json_schema": {"name": "n", "strict": True, "schema": SEVEN}}
ROOM = {"type": "string", "x-edge-list": "rooms"}
ARGUMENTS = {"properties": {"x": {"enum": ["é", "ab"]}}, "required": ["x"]}
TOOLS = [{"type": "function", "function": {"name": "f", "parameters": ARGUMENTS}}]


def bias_for(server, text, amount=100):
    return {str(token): amount for token in server.engine.vocabulary.encode(text)}


def ask_both_ways(server, request):
    """Returns the choices, after checking that the openai client builds the same from a stream."""

    def extract(choice):
        calls = [(c.function.name, c.function.arguments) for c in choice.message.tool_calls or ()]
        tokens = [score.bytes for score in choice.logprobs.content] if choice.logprobs else None
        return choice.message.content or "", calls, choice.finish_reason, tokens

    whole = ChatCompletion.model_validate_json(server.ask(CHAT, request).text, strict=True)
    state = ChatCompletionStreamState()
    for chunk in server.ask(CHAT, request | {"stream": True}).chunks:
        state.handle_chunk(ChatCompletionChunk.model_validate(chunk, strict=True))
    streamed = state.current_completion_snapshot
    assert list(map(extract, streamed.choices)) == list(map(extract, whole.choices))
    return whole.choices


@pytest.mark.parametrize(
    ("options", "pattern"),
    [
        ({"response_format": FORMAT}, "7"),
        ({"response_format": {"type": "json_object"}}, r"\{.*\}"),
        ({"response_format": {"type": "json_object", "schema": SEVEN}}, "7"),
        ({"json_schema": SEVEN, "grammar": "", "response_format": {"type": "text"}}, "7"),
        ({"grammar": 'root ::= "a" [0-9]'}, "a[0-9]"),
        ({"structured_outputs": {"json": SEVEN}}, "7"),
        ({"structured_outputs": {"json": json.dumps(SEVEN)}}, "7"),
        ({"structured_outputs": {"json_object": True}}, r"\{.*\}"),
        ({"structured_outputs": {"regex": "x{3}"}}, "xxx"),
        ({"structured_outputs": {"choice": ["up", "down"]}}, "up|down"),
        ({"structured_outputs": {"grammar": 'root ::= "b"'}}, "b"),
        ({"response_format": {"type": "json_schema", "schema": SEVEN}}, "7"),
        ({"guided_json": SEVEN, "guided_decoding_backend": "outlines"}, "7"),
        ({"guided_regex": "x{3}"}, "xxx"),
        ({"guided_choice": ["up", "down"]}, "up|down"),
        ({"guided_grammar": 'root ::= "b"'}, "b"),
        ({"guided_grammar": 'start: "::=" DIGIT\n%import common.DIGIT'}, "::=[0-9]"),
        ({"structured_outputs": {"grammar": '// a ::= b\n?start: "c"'}}, "c"),
        ({"grammar": "%llguidance {}\nstart: /x{2}/"}, "xx"),
        ({"grammar": '# start: "a"\r\n root ::= "a:"'}, "a:"),
        ({"response_format": {"type": "lark_grammar", "lark_grammar": 'start: "d"'}}, "d"),
        ({"json_schema": ROOM, "lists": {"rooms": ["hall"]}, "decline": False}, '"hall"'),
    ],
)
def test_each_way_to_give_a_grammar(tiny, options, pattern):
    content = tiny.ask(CHAT, chat(max_tokens=20, seed=1, **options)).content
    assert re.fullmatch(pattern, content, re.DOTALL)


def test_a_grammar_of_the_bundle(tiny_bundle, tmp_path):
    bundle = shutil.copytree(tiny_bundle, tmp_path / "bundle")
    (source := tmp_path / "code.regex").write_text("Q[0-9]")
    assert (
        CliRunner().invoke(main, ["compile", str(source), "--bundle", str(bundle)]).exit_code == 0
    )
    with serve_on_thread(bundle) as server:
        assert server.ask("/v1/models").json["data"][0]["grammars"] == ["code"]
        assert re.fullmatch("Q[0-9]", server.ask(CHAT, chat(grammar_name="code")).content)


def test_a_grammar_is_compiled_once(tiny, monkeypatch):
    request = chat(json_schema={"const": "once"})
    first = tiny.ask(CHAT, request).content
    monkeypatch.delattr("edge_decode.inputs.constraint.compile_for_request")
    assert tiny.ask(CHAT, request).content == first


def test_choices_are_the_librarys_answers_under_successive_seeds(tiny):
    options = {"top_k": 50, "top_p": 0.9, "frequency_penalty": 0.5}
    choices = ask_both_ways(tiny, chat(n=3, seed=5, max_tokens=12, **options))
    expected = [
        tiny.engine.generate("Hi", max_tokens=12, sampling=Sampling(1.0, seed, **options)).text
        for seed in (5, 6, 7)
    ]
    assert [choice.message.content for choice in choices] == expected
    assert len(set(expected)) == 3


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ({"n_predict": 3}, {"max_tokens": 3}),
        ({"n_predict": -1, "max_completion_tokens": 30}, {}),
        ({"repeat_penalty": 9}, {"repetition_penalty": 9}),
        ({"logit_bias": [[70, 4], [70, 5]]}, {"logit_bias": {"70": 9}}),
        ({"top_k": -1, "stop_token_ids": [], "chat_template_kwargs": {}, "id_slot": 0}, {}),
        ({"reasoning_effort": "high", "verbosity": "low", "prompt_cache_options": {}}, {}),
        ({"reasoning_effort": "none", "chat_template_kwargs": {"unknown": [1]}}, {}),
        ({"keep_alive": "5m", "reasoning_format": "auto", "mirostat": 0, "mirostat_tau": 5}, {}),
    ],
)
def test_the_aliases_of_llama_server_and_vllm(tiny, theirs, ours):
    request = chat(max_tokens=20, seed=1)
    assert tiny.ask(CHAT, request | theirs).content == tiny.ask(CHAT, request | ours).content


@pytest.mark.parametrize(
    ("options", "is_on"),
    [
        ({"reasoning": {"effort": "none"}, "think": False}, False),
        ({"reasoning": {"enabled": False}}, False),
        ({"thinking": {"type": "disabled"}}, False),
        ({"enable_thinking": True, "reasoning_effort": "low"}, True),
        ({"thinking": {"type": "adaptive"}, "reasoning": {"effort": "high"}}, None),
    ],
)
def test_each_switch_for_thinking_reaches_the_chat_template(options, is_on):
    request = parse_chat_request(FieldReader(chat(**options)), ServedModel("any", [], Sampling()))
    assert request.chat_template_kwargs.get("enable_thinking") is is_on


def test_a_bias_of_false_bans_a_token(tiny):
    request = chat(guided_choice=["a", "b"], temperature=0)
    usual = tiny.ask(CHAT, request).content
    assert tiny.ask(CHAT, request | {"logit_bias": bias_for(tiny, usual, False)}).content != usual


def test_a_seed_of_minus_one_is_none(tiny):
    assert len({tiny.ask(CHAT, chat(seed=-1, max_tokens=20)).content for _ in range(4)}) > 1


def test_without_max_tokens_the_context_is_the_limit(tiny):
    reply = tiny.ask(CHAT, chat(logit_bias=bias_for(tiny, "a"))).json
    assert (reply["usage"]["total_tokens"], reply["choices"][0]["finish_reason"]) == (320, "length")


def test_a_stop_string_takes_its_logprobs_with_it(tiny):
    constraint = {"regex": "é[ab]c(ST[OU]P!)?"}
    bias = bias_for(tiny, "SO")
    request = chat(
        structured_outputs=constraint, stop="STOP", logit_bias=bias, logprobs=True, seed=1
    )
    (choice,) = ask_both_ways(tiny, request)
    assert re.fullmatch("é[ab]c", choice.message.content)
    joined = b"".join(bytes(score.bytes) for score in choice.logprobs.content)
    assert joined.decode() == choice.message.content


@pytest.mark.parametrize("budget", [1, 12, 30, 130])
@pytest.mark.parametrize("constraint", [{}, {"tool_choice": "auto", "json_schema": SEVEN}])
def test_a_cut_call_is_never_sent(tiny, budget, constraint):
    request = chat(tools=TOOLS, tool_choice="required", max_tokens=budget) | constraint
    (choice,) = ask_both_ways(tiny, request | {"logit_bias": bias_for(tiny, "{\n")})
    assert (choice.message.content, choice.message.tool_calls) == ("", None)
    assert choice.finish_reason == "length"


@pytest.mark.parametrize("budget", [0, 3, 9])
def test_a_cut_text_stops_unclosed(tiny, budget):
    request = chat(json_schema={"type": "string", "minLength": 2}, max_tokens=budget)
    (choice,) = ask_both_ways(tiny, request | {"logit_bias": bias_for(tiny, "x")})
    assert (choice.message.content, choice.finish_reason) == (('"' + "x" * 9)[:budget], "length")


def test_a_grammar_or_tools_are_answered_greedily_unless_a_temperature_is_given(tiny):
    def answers(**options):
        choices = ask_both_ways(tiny, chat(n=6, seed=0, max_tokens=60, **options))
        calls = [call for choice in choices for call in choice.message.tool_calls or ()]
        return {c.function.arguments for c in calls} or {c.message.content for c in choices}

    digits = {"properties": {"x": {"pattern": "^[0-9]{6}$", "type": "string"}}, "required": ["x"]}
    tools = [{"name": "f", "parameters": digits}]
    for constraint in ({"guided_regex": "[a-z]{9}"}, {"tools": tools, "tool_choice": "f"}):
        assert answers(**constraint) == answers(**constraint, temperature=0)
        assert len(answers(**constraint, temperature=1)) > 1
    assert len(answers()) > 1


def test_describe_leaves_out_tools_that_do_not_fit(tiny):
    tools = [{"name": f"tool_{n}"} for n in range(126)]
    request = chat(tools=tools, tool_choice="required", parallel_tool_calls=False, describe=False)
    assert ask_both_ways(tiny, request)[0].finish_reason == "tool_calls"


def test_parallel_calls(tiny):
    request = chat(tools=TOOLS, tool_choice="required", max_tokens=130, on_length="steer")
    request["logit_bias"] = bias_for(tiny, "\n")
    chunks = tiny.ask(CHAT, request | {"stream": True}).chunks
    assert {len(each["choices"][0]["delta"].get("tool_calls", ())) for each in chunks} == {0, 1}
    (choice,) = ask_both_ways(tiny, request)
    calls = choice.message.tool_calls
    assert len({call.id for call in calls}) == len(calls) > 1
    assert all(json.loads(call.function.arguments)["x"] in ("é", "ab") for call in calls)
    assert (choice.message.content, choice.finish_reason) == (None, "length")


def test_a_tool_that_is_named_is_called_once(tiny):
    named = {"type": "function", "function": {"name": "f"}}
    request = chat(tools=TOOLS, tool_choice=named, logit_bias=bias_for(tiny, "\n"), seed=1)
    (choice,) = ask_both_ways(tiny, request)
    assert (len(choice.message.tool_calls), choice.finish_reason) == (1, "tool_calls")


def test_no_call_is_written_as_text(tiny):
    request = chat(tools=TOOLS, tool_choice="none", logit_bias=bias_for(tiny, "{"), max_tokens=3)
    (choice,) = ask_both_ways(tiny, request | {"seed": 1})
    assert choice.message.content[0] != "{"


@pytest.mark.parametrize("constraint", [{}, {"response_format": FORMAT}])
def test_a_call_that_has_no_room_makes_the_answer_cut(tiny, constraint):
    request = chat(tools=TOOLS, logit_bias=bias_for(tiny, "{"), max_tokens=5, seed=1, **constraint)
    (choice,) = ask_both_ways(tiny, request)
    assert (choice.message.tool_calls, choice.finish_reason) == (None, "length")


@pytest.mark.parametrize(
    ("choice", "first", "content"),
    [("auto", "{", None), ("auto", "a", "7"), ("required", "a", None), ("none", "{", "7")],
)
def test_tools_with_a_grammarat_give_a_call_or_that_format(tiny, choice, first, content):
    options = {"tool_choice": choice, "parallel_tool_calls": False, "response_format": FORMAT}
    request = chat(tools=TOOLS, logit_bias=bias_for(tiny, first), seed=1, **options)
    (found,) = ask_both_ways(tiny, request)
    assert found.message.content == content
    assert found.finish_reason == ("stop" if content else "tool_calls")


@pytest.mark.parametrize(
    ("choice", "first", "constraint", "lists", "content"),
    [
        ("auto", "{", SEVEN, {}, None),
        ("auto", "{", ROOM | {"x-edge-list": "names"}, {"names": ["Ada"]}, None),
        ("auto", "a", ROOM | {"x-edge-list": "names"}, {"names": ["Ada"]}, '"Ada"'),
        ("auto", "a", ROOM, {}, '"hall"'),
        ("none", "{", SEVEN, {}, "7"),
    ],
)
def test_tools_and_a_grammar_each_take_their_lists(tiny, choice, first, constraint, lists, content):
    parameters = {"properties": {"x": ROOM}, "required": ["x"]}
    request = chat(
        tools=[{"type": "function", "function": {"name": "f", "parameters": parameters}}],
        tool_choice=choice,
        parallel_tool_calls=False,
        json_schema=constraint,
        lists={"rooms": ["hall"], **lists},
        logit_bias=bias_for(tiny, first),
        seed=1,
        decline=False,
    )
    (found,) = ask_both_ways(tiny, request)
    calls = [call.function.arguments for call in found.message.tool_calls or []]
    assert (found.message.content, calls) == (content, [] if content else ['{"x": "hall"}'])


def test_parts_echoes_and_harmless_fields_change_nothing(tiny):
    def ask(system, user, assistant, /, **options):
        messages = [system, {"role": "user", **user}, {"role": "assistant", **assistant}]
        reply = tiny.ask(CHAT, {"messages": messages, "seed": 3, "max_tokens": 9, **options})
        return reply.content, reply.json["usage"]["prompt_tokens"]

    parts = [{"type": "text", "text": "a"}, "b"]
    echoed = {"content": "c", "refusal": None, "annotations": [], "audio": None, "tool_calls": []}
    harmless = {"user": "u", "metadata": {}, "store": True, "n": 1, "stop": None, "tools": []}
    assert ask(
        {"role": "developer", "content": "s"}, {"content": parts, "name": "n"}, echoed, **harmless
    ) == ask({"role": "system", "content": "s"}, {"content": "a\nb"}, {"content": "c"})


def test_a_completion_has_no_template_and_no_control_tokens(tiny):
    prompt = "<|start|>x<|end|>"
    usage = tiny.ask(TEXT, {"prompt": prompt, "logit_bias": bias_for(tiny, "a"), "n": 2}).json[
        "usage"
    ]
    assert usage["prompt_tokens"] == len(tiny.engine.vocabulary.encode(prompt)) > 3
    assert usage["completion_tokens"] == 2 * 16


def test_a_completions_top_logprobs_hold_the_chosen_token(tiny):
    request = {"prompt": "x", "logit_bias": bias_for(tiny, "a"), "max_tokens": 1, "logprobs": 0}
    scores = tiny.ask(TEXT, request).json["choices"][0]["logprobs"]
    assert scores["top_logprobs"] == [{"a": scores["token_logprobs"][0]}]


def test_a_body_with_a_byte_order_mark(tiny):
    body = json.dumps(chat("é", json_schema=SEVEN), ensure_ascii=False, indent=1)
    assert tiny.ask(CHAT, body.replace("\n", "\r\n").encode("utf-8-sig")).content == "7"
