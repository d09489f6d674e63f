"""The models' own chat templates, where ../shared/data holds them."""

import json
from pathlib import Path

import pytest

from edge_automata import Tools, Vocabulary, compile_grammar
from edge_automata.runtime import ChatTemplate, detect_tool_format
from edge_decode.examples.example import Example
from edge_decode.inputs.chat import PromptEncoder, TemplateOptions
from edge_decode.inputs.describe import write_example_turns
from edge_decode.parsers import make_parser
from edge_decode.parsers.writer import write_answer
from tests.tool_models import mark, spelled, takes, tool_model

DATA = Path(__file__).resolve().parents[4] / "shared" / "data"
FORMATS = {
    "functiongemma": ["functiongemma"],
    "hermes": ["granite4", "smollm3", "qwen2_5", "qwen3"],
    "lfm2": ["lfm2", "lfm2_v2", "lfm2_5_instruct", "lfm2_2_5_v5"],
    "llama3": ["llama3_2"],
    "ministral": ["ministral3", "mistral_small_3_2"],
    "mistral": ["mistral_7b_v0_3", "mistral_nemo"],
    "phi4": ["phi4_mini"],
    "qwen_xml": ["qwen3_coder", "qwen3_coder_next", "qwen3_5_think", "qwen3_5_nothink", "qwen3_6"],
    "json": ["gemma3", "phi3_5", "phi4"],
}
SPELL_JSON_LITERALS = {"qwen3_coder_next", "qwen3_6"}
ARGUMENTS = {
    "city": 'L\'Aquila "é"\n12',
    "days": 3,
    "exact": True,
    "hours": [1.5, "a", False],
    "more": {"k": None},
    "unit": None,
}
TYPES = ["string", "integer", "boolean", "array", "object", ["string", "null"]]
PROPERTIES = {key: {"type": it} for key, it in zip(ARGUMENTS, TYPES, strict=True)}
TOOL = {"name": "weather", "description": "Gets <it>.", "parameters": {"properties": PROPERTIES}}
VALUE = {"text": "", "calls": [{"name": "weather", "arguments": ARGUMENTS}]}
USER = {"role": "user", "content": "Hi"}
ROUND = [
    USER,
    {"role": "assistant", "tool_calls": VALUE["calls"]},
    {"role": "tool", "content": "Sun"},
]


def load(name, format, tmp_path):
    if not (path := DATA / "chat_templates" / f"{name}.jinja").is_file():
        pytest.skip(f"needs {path}")
    folder = tool_model(format, tmp_path, path.read_text())
    (folder / "special_tokens_map.json").write_text(
        json.dumps({"bos_token": "<|system|>", "eos_token": "<|done|>"})
    )
    vocabulary = Vocabulary.load(folder)
    return vocabulary, PromptEncoder(folder, vocabulary)


@pytest.mark.parametrize(("name", "format"), [(n, f) for f in FORMATS for n in FORMATS[f]])
def test_what_a_template_writes_is_what_we_write_accept_and_parse(name, format, tmp_path):
    vocabulary, encoder = load(name, format, tmp_path)
    assert (detect_tool_format(vocabulary) or "json") == format
    grammar = compile_grammar(Tools([TOOL]), vocabulary, precompute=False)
    options = TemplateOptions(() if format == "json" else grammar.spec.tools, format, "off")
    prompt = spelled(encoder.encode(ROUND, "Be brief.", options), vocabulary)
    assert "Be brief." in prompt and "Sun" in prompt
    assert format == "json" or "Gets <it>." in prompt

    text = write_answer(grammar.spec, VALUE)
    if name in SPELL_JSON_LITERALS:
        text = text.replace("True", "true").replace("None", "null")
    if name == "mistral_nemo":
        text = text.replace("] [", "][")
    without_ids = prompt.replace(', "id": "c00000001"', "").replace("[CALL_ID]c00000001", "")
    assert mark(text, format) in without_ids
    assert takes(grammar, vocabulary, mark(text, format))
    assert make_parser(grammar.spec).parse(text) == VALUE

    turns = write_example_turns(grammar.spec, [Example("Rain?", VALUE)])
    shown = spelled(encoder.encode([*turns, USER], None, options), vocabulary)
    assert mark(write_answer(grammar.spec, VALUE), format) in shown


@pytest.mark.parametrize("name", [name for names in FORMATS.values() for name in names])
def test_no_template_loses_a_system_message(name, tmp_path):
    vocabulary, encoder = load(name, "json", tmp_path)
    first, later = {"role": "developer", "content": "One."}, {"role": "system", "content": "Two."}
    messages = [first, USER, {"role": "assistant", "content": "Yes"}, later, USER]
    prompt = spelled(encoder.encode(messages), vocabulary)
    assert prompt.count("One.") == prompt.count("Two.") == 1


@pytest.mark.parametrize("name", ["qwen3", "qwen3_5_think", "lfm2_2_5_v5", "smollm3"])
def test_earlier_reasoning_goes_as_the_template_has_it(name, tmp_path):
    vocabulary, encoder = load(name, "json", tmp_path)
    messages = [USER, {"role": "assistant", "content": "<think>\nHmm\n</think>\n\nYes"}, USER]
    source = (DATA / "chat_templates" / f"{name}.jinja").read_text()
    expected = ChatTemplate(source, {"bos_token": "<|system|>"}).render(messages)
    prompt = spelled(encoder.encode(messages), vocabulary)
    assert prompt.replace("«", "").replace("»", "") == expected
    assert ("Hmm" in prompt) == (name == "smollm3")
