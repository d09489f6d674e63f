import pytest

from edge_automata import Grammar, GrammarError, Tools, Vocabulary, compile_grammar
from edge_automata.terms import Terms
from tests.families import family_vocabulary
from tests.tool_models import takes, tool_model


def tool(name, **properties):
    return {"name": name, "parameters": {"properties": properties, "required": list(properties)}}


TOOLS = [{"type": "function", "function": tool("dim", to={"type": "integer"})}, {"name": "stop"}]
DIM = '{"name": "dim", "arguments": {"to": 5}}'
STOP = '{"name": "stop", "arguments": {}}'


def compiled(spec):
    return compile_grammar(spec, family_vocabulary("small_bytes"), precompute=False)


@pytest.mark.parametrize(
    ("options", "accepted", "refused"),
    [
        ({}, [DIM, STOP], ["Hello", "", f"{DIM}\n{STOP}"]),
        ({"parallel": True}, [DIM, f"{DIM}\n{STOP}\n{DIM}"], ["", f"{DIM}\n"]),
        ({"tool_choice": "auto"}, [DIM, "Hello {x}"], ["", " \n", ' {"name": "boil"}', f"{DIM}."]),
        ({"tool_choice": "none"}, ["Hello", "Hello {x}"], [DIM, f"\n{STOP}", ""]),
        ({"tool_choice": "stop"}, [STOP], [DIM, "Hello"]),
        ({"tool_choice": {"type": "function", "function": {"name": "dim"}}}, [DIM], [STOP]),
    ],
)
def test_tool_choice_and_parallel(options, accepted, refused):
    grammar = compiled(Tools(TOOLS, **options))
    assert [text for text in accepted + refused if grammar.accepts(text)] == accepted


@pytest.mark.parametrize(
    "call",
    [
        '{"name": "di", "arguments": {"to": 5}}',
        '{"name": "dim", "arguments": {}}',
        '{"name": "dim", "arguments": {"to": "5"}}',
        '{"name": "dim", "arguments": {"to": 5, "at": 1}}',
        '{"name": "stop", "arguments": {"to": 5}}',
        '{"name": "stop", "arguments": 5}',
    ],
)
def test_no_name_or_argument_can_be_invented(call):
    assert not compiled(Tools(TOOLS, "auto")).accepts(call)


def test_references_resolve_within_their_tool():
    tools = [tool("a", x={"$ref": "#/$defs/X"}), tool("b", x={"$ref": "#/$defs/X"})]
    tools[0]["parameters"]["$defs"] = {"X": {"const": 1}}
    tools[1]["parameters"]["$defs"] = {"X": {"anyOf": [{"const": 2}, {"$ref": "#"}]}}
    grammar = compiled(Tools(tools))
    calls = [("a", "1"), ("b", "2"), ("b", '{"x": 2}'), ("a", "2"), ("b", "1")]
    taken = [grammar.accepts(f'{{"name": "{n}", "arguments": {{"x": {x}}}}}') for n, x in calls]
    assert taken == [True, True, True, False, False]


@pytest.mark.parametrize(
    ("tools", "options", "message"),
    [
        ([], {}, "there are 0 tools"),
        ({"name": "a"}, {}, "tools are a list"),
        ([{"name": "a"}, 5], {}, r"tools\[1\]: a tool is a dict or a function"),
        ([{"name": "a"}, {"name": "a"}], {}, r"tools\[1\]: an earlier tool is named 'a'"),
        ([{"name": 'a"b'}], {}, "its name is"),
        ([{"type": "web_search"}], {}, "only 'function'"),
        ([{"name": "a", "params": {}}], {}, "'params' is unknown"),
        ([{"name": "a", "parameters": {"type": "string"}}], {}, '"type": "object"'),
        ([{"name": "a", "parameters": {"const": {1}}}], {}, "not plain JSON"),
        (TOOLS, {"tool_choice": "boil"}, "tool_choice is 'boil'.*dim, stop"),
        (TOOLS, {"tool_choice": {"function": 1}}, "tool_choice is"),
        (TOOLS, {"parallel": "yes"}, "parallel is 'yes'"),
        (TOOLS, {"format": "xml"}, "format is 'xml'"),
        ([*TOOLS, tool("b", x={"$ref": "#/no"})], {}, r"^tool b, #/properties/x/\$ref: "),
        (
            [*TOOLS, tool("b", x={"type": "array", "minItems": 10**10})],
            {},
            "^tool b, #/properties/x",
        ),
    ],
)
def test_a_refusal_names_the_tool(tools, options, message):
    with pytest.raises(GrammarError, match=message):
        compiled(Tools(tools, **options))


HERMES = "«<tool_call>»\n{}\n«</tool_call>»".format
LLAMA = DIM.replace("arguments", "parameters")


@pytest.mark.parametrize(
    ("model", "format", "accepted", "refused"),
    [
        (
            "hermes",
            "hermes",
            [HERMES(DIM), f"Sure.\n{HERMES(DIM)}\n{HERMES(STOP)}", "Hello"],
            [f"<tool_call>\n{DIM}\n</tool_call>", "«<tool_call>»", HERMES(DIM) + "Done"],
        ),
        (
            "llama3",
            "llama3",
            [LLAMA, f"«<|python_tag|>»{LLAMA}; {LLAMA}", "Hello"],
            [DIM, f"<|python_tag|>{LLAMA}"],
        ),
        (
            "mistral",
            "mistral",
            [f"«[TOOL_CALLS]»[{DIM}]", f"«[TOOL_CALLS]» [{DIM}, {STOP}]", "Hello"],
            [f"[TOOL_CALLS][{DIM}]", "«[TOOL_CALLS]»[]"],
        ),
        (
            "ministral",
            "ministral",
            ['«[TOOL_CALLS]»dim«[ARGS]»{"to": 5}«[TOOL_CALLS]»stop«[ARGS]»{}', "Hello"],
            ["«[TOOL_CALLS]»stop[ARGS]{}", f"«[TOOL_CALLS]»[{DIM}]"],
        ),
        (
            "phi4",
            "phi4",
            [f"«<|tool_call|>»[{DIM}, {STOP}]«<|/tool_call|>»"],
            ["«<|tool_call|>»[]"],
        ),
        (
            "lfm2",
            "lfm2",
            ["«<|tool_call_start|>»[dim(to=5), stop()]«<|tool_call_end|>»"],
            ["«<|tool_call_start|>»[dim(5)]«<|tool_call_end|>»"],
        ),
        (
            "functiongemma",
            "functiongemma",
            ["«<start_function_call>»call:dim{to:5}«<end_function_call>»"],
            ["«<start_function_call>»call:dim{to:«<escape>»5«<escape>»}«<end_function_call>»"],
        ),
        (
            "qwen_xml",
            "qwen_xml",
            [HERMES("<function=dim>\n<parameter=to>\n5\n</parameter>\n</function>")],
            [HERMES(DIM), HERMES("<function=dim>\n</function>")],
        ),
        ("unknown", "json", [DIM], [HERMES(DIM)]),
        ("toolless", "json", [DIM], [LLAMA]),
    ],
)
def test_the_chat_template_gives_the_format_and_the_file_keeps_it(
    model, format, accepted, refused, tmp_path
):
    vocabulary = Vocabulary.load(tool_model(model, tmp_path) / "tokenizer.json")
    compile_grammar(Tools(TOOLS, "auto", parallel=True), vocabulary).save(tmp_path / "g")
    grammar = Grammar.load(tmp_path / "g", vocabulary)
    assert grammar.spec == Tools(TOOLS, "auto", parallel=True, format=format)
    assert [text for text in accepted + refused if takes(grammar, vocabulary, text)] == accepted


def test_a_marker_that_is_no_token_is_text():
    spec = Tools(TOOLS, "auto", format="hermes")
    grammar = compile_grammar(spec, family_vocabulary("small_fallback"), precompute=False)
    assert grammar.accepts(f"Sure.<tool_call>\n{DIM}\n</tool_call>")
    assert not grammar.accepts('Sure.<tool_call>\n{"name": "boil"}\n</tool_call>')


def test_terms_reach_text_and_arguments_but_not_names():
    room = {"type": "string", "x-edge-list": "rooms"}
    grammar = compiled(Tools([tool("dim", a=room), tool("say", a={"type": "string"})], "auto"))
    terms = Terms(lists={"rooms": ["hall"]}, ban=["dim", "name"])
    calls = [("dim", "hall"), ("say", "hi"), ("dim", "den"), ("say", "dim")]
    texts = [f'{{"name": "{name}", "arguments": {{"a": "{a}"}}}}' for name, a in calls]
    taken = [grammar.accepts(text, terms) for text in [*texts, "Hello", "Too dim"]]
    assert taken == [True, True, False, False, True, False]


def test_a_spec_keeps_its_own_copy():
    given = tool("a", x={"type": "integer"})
    spec = Tools([given])
    given["parameters"]["properties"]["x"]["type"] = "string"
    assert spec == Tools([tool("a", x={"type": "integer"})])
