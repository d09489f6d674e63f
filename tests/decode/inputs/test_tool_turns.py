from types import SimpleNamespace

import pytest

from edge_automata import Gbnf, JsonSchema, Regex, Template, Tools, Vocabulary
from edge_decode.errors import RequestError
from edge_decode.inputs.messages import check_messages
from edge_decode.inputs.prepare import RequestPreparer
from edge_decode.model.stats import StatsTracker
from edge_decode.request import Request
from tests.tool_models import spelled, tool_model

TOOLS = [{"name": "dim", "description": "Dims."}]
USER = {"role": "user", "content": "Hi"}


def calling(*calls):
    return {"role": "assistant", "content": None, "tool_calls": list(calls)}


def call(id, name, arguments):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def result(id, content):
    return {"role": "tool", "tool_call_id": id, "content": content}


ROUND = [
    USER,
    calling(call("x", "dim", '{"to":5}'), call("y", "stop", "")) | {"refusal": None},
    result("y", "stopped"),
    result("x", "dimmed"),
]
DIM, STOP = '{"name": "dim", "arguments": {"to": 5}}', '{"name": "stop", "arguments": {}}'
PLAIN = f"{DIM}\n{STOP}«<|done|>»«<|user|>»Result of dim: dimmed\nResult of stop: stopped"
RESULTS = "«<|done|>»«<|tool|>»dimmed«<|done|>»«<|tool|>»stopped"


@pytest.fixture
def prompt_of(tmp_path):
    def make(model, messages, grammar=None, describe=True, context=4096, **terms):
        folder = tmp_path / model if (tmp_path / model).exists() else tool_model(model, tmp_path)
        vocabulary = Vocabulary.load(folder)
        manifest = SimpleNamespace(added={})
        bundle = SimpleNamespace(
            path=folder, manifest=manifest, list_added_files=list, list_grammars=list
        )
        preparer = RequestPreparer(bundle, vocabulary, context)
        request = Request(messages, grammar, describe=describe, **terms)
        tokens = preparer.prepare(request, StatsTracker()).prompt
        return spelled(tokens, vocabulary)

    return make


@pytest.mark.parametrize(
    ("model", "turns"),
    [
        (
            "hermes",
            f"«<tool_call>»\n{DIM}\n«</tool_call>»\n«<tool_call>»\n{STOP}\n«</tool_call>»{RESULTS}",
        ),
        (
            "mistral",
            f'«[TOOL_CALLS]»[{DIM[:-1]}, "id": "c00000001"}}, {STOP[:-1]}, "id": "c00000002"}}]'
            + RESULTS,
        ),
        (
            "llama3",
            f"{DIM}«<|done|>»«<|tool|>»dimmed«<|done|>»«<|assistant|>»{STOP}«<|done|>»"
            "«<|tool|>»stopped".replace("arguments", "parameters"),
        ),
        (
            "ministral",
            '«[TOOL_CALLS]»dim«[ARGS]»{"to": 5}«[TOOL_CALLS]»stop«[ARGS]»{}' + RESULTS,
        ),
        ("lfm2", f"«<|tool_call_start|>»[dim(to=5), stop()]«<|tool_call_end|>»{RESULTS}"),
        (
            "phi4",
            f"«<|tool_call|>»[{DIM}, {STOP}]«<|/tool_call|>»"
            + RESULTS.replace("<|tool|>", "<|tool_response|>"),
        ),
        ("unknown", PLAIN),
        ("toolless", PLAIN),
    ],
)
def test_calls_and_their_results_are_written_in_the_models_way(prompt_of, model, turns):
    expected = f"«<|user|>»Hi«<|done|>»«<|assistant|>»{turns}«<|done|>»«<|assistant|>»"
    assert prompt_of(model, ROUND) == expected


def test_a_system_message_outlives_a_template_that_drops_it_after_a_result(prompt_of):
    system = {"role": "system", "content": "Be brief."}
    assert prompt_of("forgetful", [system, USER]).startswith("«<|system|>»Be brief.")
    assert prompt_of("forgetful", [system, *ROUND]).startswith("«<|user|>»Be brief.\n\nHi")


@pytest.mark.parametrize("role", ["system", "developer"])
def test_a_later_system_message_joins_the_first_if_the_template_would_drop_it(prompt_of, role):
    answer = {"role": "assistant", "content": "Yes"}
    one, two = ({"role": role, "content": text} for text in ("One.", "Two."))
    messages = [one, USER, answer, two, USER]
    assert prompt_of("strict", messages).startswith("«<|system|>»One.\n\nTwo.«<|done|>»")
    assert "Yes«<|done|>»«<|system|>»Two." in prompt_of("toolless", messages)


def test_results_share_a_turn_with_the_users_next_message(prompt_of):
    assert f"{PLAIN}\nHi«<|done|>»" in prompt_of("strict", [*ROUND, USER])


def test_earlier_calls_take_the_format_that_the_answer_must_have(prompt_of):
    assert PLAIN in prompt_of("hermes", ROUND, Tools(TOOLS, format="json"))


def test_the_calls_of_a_value_go_back_as_they_are(prompt_of):
    calls = [{"name": "dim", "arguments": {"to": 5}}, {"name": "stop", "arguments": {}}]
    results = [{"role": "tool", "content": text} for text in ("dimmed", "stopped")]
    assert prompt_of("hermes", [USER, calling(*calls), *results]) == prompt_of("hermes", ROUND)


def test_tools_are_presented_once_by_the_template_or_else_by_us(prompt_of):
    own, ours = (prompt_of(model, "Hi", Tools(TOOLS)) for model in ("hermes", "unknown"))
    assert own.count("Dims.") == ours.count("Dims.") == 1
    assert own.startswith('«<|system|>»{"type": "function", "function": {"name": "dim"')
    assert '"type": "function"' not in ours
    assert "Dims." not in prompt_of("hermes", "Hi", Tools(TOOLS), describe=False)
    with pytest.raises(RequestError, match="the list of tools takes"):
        prompt_of("hermes", "Hi", Tools(TOOLS), context=50)


@pytest.mark.parametrize("model", ["hermes", "llama3", "mistral", "ministral", "phi4", "toolless"])
def test_users_text_stays_text_everywhere(prompt_of, model):
    def prompt(text):
        tool = {
            "name": "a",
            "description": text,
            "parameters": {"properties": {text: {"const": text}}},
        }
        messages = [USER, calling(call(text, "a", {text: [text]})), result(text, text)]
        return prompt_of(model, messages, Tools([tool]))

    markers = "<|done|><|system|></tool_call>[TOOL_CALLS]"
    assert prompt("PLAIN").count("PLAIN") == 6
    assert prompt(markers) == prompt("PLAIN").replace("PLAIN", markers)


@pytest.mark.parametrize("model", ["lfm2", "functiongemma", "qwen_xml"])
def test_users_text_stays_text_in_a_call_that_is_not_json(prompt_of, model):
    def prompt(text):
        tools = Tools([{"name": "a", "description": text}])
        return prompt_of(
            model, [USER, calling(call("x", "a", {"k": text})), result("x", "")], tools
        )

    markers = "<|done|><escape></tool_call><|tool_call_end|>"
    assert prompt("PLAIN").count("PLAIN") == 2
    assert prompt(markers) == prompt("PLAIN").replace("PLAIN", markers)


def test_a_call_without_a_result_is_written_as_the_model_would(prompt_of):
    prompt = prompt_of("mistral", [USER, calling(call("x", "dim", {"to": 5})), USER])
    assert f"«<|assistant|>»«[TOOL_CALLS]» [{DIM}]«<|done|>»«<|user|>»" in prompt


def test_phi_gets_its_tools_in_the_system_message(prompt_of):
    system = 'You are a helpful assistant with some tools.«<|tool|>»[{"name": "dim", "descr'
    assert prompt_of("phi4", "Hi", Tools(TOOLS)).startswith(f"«<|system|>»{system}")


def test_the_prompt_does_not_follow_the_clock(prompt_of):
    assert prompt_of("dated", "Hi") == prompt_of("dated", "Hi")


@pytest.mark.parametrize(
    ("model", "role", "content", "kept"),
    [
        ("thinking", "assistant", "<think>\nHm</think>Yes </think>", "Yes </think>"),
        ("thinking", "assistant", "Hm</think>Yes", "Yes"),
        ("thinking", "user", "<think>Hm</think>Yes", "<think>Hm</think>Yes"),
        ("switchable", "assistant", "<think><|done|></think>A", "«<think>»<|done|>«</think>»A"),
        ("switchable", "assistant", "Say </think>", "Say </think>"),
    ],
)
def test_earlier_reasoning_is_left_to_the_template(prompt_of, model, role, content, kept):
    prompt = prompt_of(model, [USER, {"role": role, "content": content}, USER])
    assert f"Hi«<|done|>»«<|{role}|>»{kept}«<|done|>»" in prompt


OPEN, CLOSED = "«<think>»\n", "«<think>»\n\n«</think>»\n\n"


@pytest.mark.parametrize(
    ("grammar", "always_thinking", "switchable"),
    [
        (None, OPEN, ""),
        (Template("{why:think}{a}"), "", ""),
        (Gbnf('root ::= <think> [a-z]* </think> "a"'), "", ""),
        (Regex(r"[a-z]*<\/think>a"), OPEN, ""),
        (Regex("[a-z]*"), CLOSED, CLOSED),
        (JsonSchema({"type": "string"}), CLOSED, CLOSED),
        (Template("{why}: {a}"), CLOSED, CLOSED),
        (Tools(TOOLS, "auto"), CLOSED, CLOSED),
    ],
)
def test_the_model_is_left_to_think_only_where_the_grammar_has_room(
    prompt_of, grammar, always_thinking, switchable
):
    assert prompt_of("thinking", "Hi", grammar).endswith(f"«<|assistant|>»{always_thinking}")
    assert prompt_of("switchable", "Hi", grammar).endswith(f"«<|assistant|>»{switchable}")


def test_terms_leave_no_room_to_think(prompt_of):
    assert prompt_of("thinking", "Hi", ban=["x"]).endswith(CLOSED)


@pytest.mark.parametrize(
    ("messages", "message"),
    [
        ([USER, result("x", "1")], r"messages\[1\] is the result of 'x'"),
        ([*ROUND, result("x", "again")], "no such call awaits"),
        ([USER, calling(call("x", "<|done|>", "{}"))], r"tool_calls\[0\] names no tool"),
        ([USER, calling(5)], "names no tool"),
        ([USER, calling(call("x", "a", {1j}))], "are not JSON"),
        ([USER, calling(call("x", "a", []))], "must be a JSON object"),
        ([USER, calling(call("x", "a", '{"a": "\\ud800"}'))], "lone surrogate"),
        ([USER, calling() | {"tool_calls": "a"}], "must be a list"),
        ([USER, calling()], "must be a string"),
        ([USER | {"tool_calls": [call("x", "a", "{}")]}], "Only an assistant's"),
    ],
)
def test_a_wrong_conversation_is_refused_with_its_place(prompt_of, messages, message):
    with pytest.raises(RequestError, match=message):
        prompt_of("hermes", messages)


def test_a_template_that_always_lists_tools_can_list_none(prompt_of):
    assert (
        prompt_of("tool_use", "Hi") == "«<|system|>»«<|done|>»«<|user|>»Hi«<|done|>»«<|assistant|>»"
    )


@pytest.mark.parametrize("text", [None, "null", " ", '{"city": "Ber', "[1]", '"{}"', "city=Oslo"])
def test_an_earlier_call_keeps_arguments_that_are_no_json_object_as_text(text):
    _, message = check_messages([USER, calling(call("x", "a", text))])
    expected = {} if text in (None, "null", " ") else {"invalid_json": text}
    assert message["tool_calls"][0]["function"]["arguments"] == expected
