"""The formats whose arguments are not JSON: grammar, parser and writer must agree on each value."""

import ast
import json
from functools import cache
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from edge_automata import GrammarError, Template, Terms, Tools, Vocabulary, compile_grammar
from edge_automata.matcher import find_witness
from edge_decode.parsers import make_parser
from edge_decode.parsers.writer import write_answer
from tests.automata.masks import advancing, allowed
from tests.decode.parsers.test_parsers import leaves
from tests.families import family_vocabulary
from tests.tool_models import mark, takes, tool_model

FORMATS = ["lfm2", "functiongemma", "qwen_xml"]
TEXT = {"type": "string"}


@pytest.fixture(scope="module", params=FORMATS)
def model(request, tmp_path_factory):
    """A format, and a vocabulary whose control tokens its markers are."""
    folder = tool_model(request.param, tmp_path_factory.mktemp("model"))
    return request.param, Vocabulary.load(folder)


@cache
def build(model, parameters):
    format, vocabulary = model
    spec = Tools([{"name": "f", "parameters": json.loads(parameters)}], format=format)
    return compile_grammar(spec, vocabulary, precompute=False)


def only(schema):
    return json.dumps({"properties": {"a": schema}, "required": ["a"]})


def calling(arguments):
    return {"text": "", "calls": [{"name": "f", "arguments": arguments}]}


def allows(model, parameters, arguments, terms=None):
    """Whether the grammar takes the arguments as they are written. Then they must be read back."""
    grammar = build(model, parameters)
    text = write_answer(grammar.spec, calling(arguments))
    if is_taken := takes(grammar, model[1], mark(text, model[0]), terms):
        assert json.dumps(make_parser(grammar.spec).parse(text), sort_keys=True) == json.dumps(
            calling(arguments), sort_keys=True
        )
    return is_taken


CASES = [
    (TEXT, ["", "12", "None", "a'b\"c\\d\n\te\r", "\n</param", "<esc", "é[{,:)"], [1, None]),
    ({**TEXT, "minLength": 2, "maxLength": 3}, ["ab", "\n\n\n", "'\\<"], ["a", "\n", "abc\n"]),
    ({**TEXT, "pattern": "^[a'\n]{1,400}b$"}, ["a'b", "\nb"], ["b", "ab\n"]),
    ({**TEXT, "format": "date"}, ["2024-02-29"], ["2023-02-29"]),
    ({"enum": ["on", "it's", 2, True, None]}, ["on", "it's", 2, True, None], ["2", False, "o"]),
    ({"type": ["string", "null"]}, [None, "12", "true", "Nones"], [12]),
    ({"type": "number", "maximum": 5}, [-1.5, 5, 1e-7], [6, "1"]),
    ({"type": "array", "items": TEXT, "maxItems": 2}, [[], ["a'", "]"]], [["a"] * 3, [1], "[]"]),
    ({"type": "array", "items": TEXT, "uniqueItems": True}, [["", "a", "ab"]], [["a", "a"]]),
    ({"items": {"enum": ["a", None]}, "uniqueItems": True}, [["a", None]], [[None, None]]),
    (
        {"type": "array", "items": {"enum": [{"k": ["a"]}, {"k": None}, 1]}, "uniqueItems": True},
        [[{"k": ["a"]}, {"k": None}]],
        [[{"k": ["a"]}, 1, {"k": ["a"]}]],
    ),
    ({"type": "object", "additionalProperties": TEXT}, [{}, {"k é": "v"}], [{"k": 1}]),
    ({"anyOf": [{"$ref": "#"}, {"type": "boolean"}]}, [{"a": {"a": False}}], [{"a": {}}]),
]


@pytest.mark.parametrize(("schema", "valid", "invalid"), CASES)
def test_a_value_is_taken_if_it_is_valid(model, schema, valid, invalid):
    taken = [value for value in valid + invalid if allows(model, only(schema), {"a": value})]
    assert taken == valid


WORDS = [f"a{chr(code)}" for code in range(33, 127) if chr(code) not in "<"]
WALKED = [
    *(only(schema) for schema, _, _ in CASES),
    only({"items": {"enum": ["a", *WORDS]}, "uniqueItems": True, "minItems": 3, "type": "array"}),
    json.dumps({"properties": dict.fromkeys(["b", "a", "ab", "c", "d"], True), "required": ["c"]}),
    json.dumps({"additionalProperties": {"type": ["integer", "string"]}, "minProperties": 2}),
    json.dumps({"anyOf": [json.loads(only(TEXT)), {"additionalProperties": {"type": "null"}}]}),
]


@pytest.mark.parametrize("parameters", WALKED, ids=range(len(WALKED)))
def test_any_way_through_the_grammar_gives_a_valid_value(model, parameters):
    vocabulary, grammar, random = model[1], build(model, parameters), Random(0)
    parser, validator = make_parser(grammar.spec), Draft202012Validator(json.loads(parameters))
    texts = vocabulary.token_bytes
    usual = {*vocabulary.control_tokens, *vocabulary.encode(" ".join("a1<>\n'\"\\[]{},:=Nt"))}
    for walk in range(6):
        matcher, data = grammar.matcher(), b""
        for step in range(25 + 8 * walk):
            if not (options := allowed(matcher, vocabulary) - set(vocabulary.end_tokens)):
                break
            if walk == 5 and step % 9 == 0:
                assert options == advancing(matcher, vocabulary) - set(vocabulary.end_tokens)
            token = random.choice(sorted((random.random() < 0.8 and options & usual) or options))
            assert matcher.advance(token)
            data += texts[token]
            assert all(
                start <= end <= len(data) for start, end in parser.locate_fields(data).values()
            )
        for token in find_witness(matcher):
            assert matcher.advance(token)
            data += texts[token]
        [call] = parser.parse(data.decode())["calls"]
        assert matcher.is_accepting and validator.is_valid(call["arguments"]), data


STRINGS = st.text("é\"'\\{]<>/ ,\n1=", max_size=5).map("x{}".format)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | STRINGS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("a/é", min_size=1), inner),
    max_leaves=5,
)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.dictionaries(st.sampled_from(["a", "b", "c_d"]), VALUES))
def test_each_start_can_be_read_and_each_leaf_found(model, arguments):
    parameters = '{"additionalProperties": true}'
    assert allows(model, parameters, arguments)
    spec = build(model, parameters).spec
    parser, text = make_parser(spec), write_answer(spec, calling(arguments))
    for end in range(len(text)):
        assert parser.parse_partial(text[:end])["text"] == ""
    data, found = text.encode(), {}
    for pointer, (start, end) in parser.locate_fields(data).items():
        if pointer.startswith(prefix := "/calls/0/arguments"):
            leaf = parser.find_leaf(data, start)
            found[pointer.removeprefix(prefix)] = json.loads(leaf.json if leaf else data[start:end])
            assert end - start < 3 or not arguments or parser.find_field(data, start + 1) == pointer
    assert found == leaves(arguments)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.text("a'\"\\\n\r\té"), st.none() | st.booleans() | st.integers())
def test_pythons_own_parser_reads_a_python_style_call(text, other):
    spec = Tools([{"name": "f"}], format="lfm2")
    written = write_answer(spec, calling({"a": text, "b": other}))
    [call] = ast.parse(written[written.index("[") : written.rindex("]") + 1]).body[0].value.elts
    assert [ast.literal_eval(each.value) for each in call.keywords] == [text, other]


@pytest.mark.parametrize(
    ("format", "arguments", "value"),
    [
        ("lfm2", '(a="it\'s\\u00e9", b=true)', {"a": "it'sé", "b": True}),
        ("lfm2", "(a='\\t\\\"', b=null)", {"a": '\t"', "b": None}),
        ("functiongemma", "{a:<escape>\\n<escape>,b:null}", {"a": "\\n", "b": None}),
        ("qwen_xml", ">\n<parameter=b>\nfalse\n</parameter>\n</function>", {"b": False}),
    ],
)
def test_other_spellings_are_taken_and_markers_may_be_text(format, arguments, value):
    tools = Tools(
        [{"name": "f", "parameters": {"properties": {"a": TEXT, "b": {}}}}], format=format
    )
    empty = write_answer(tools, calling({}))
    text = empty.replace({"lfm2": "()", "qwen_xml": ">\n</function>"}.get(format, "{}"), arguments)
    spec = Template("{call} {n:int}", {"call": tools})
    grammar = compile_grammar(spec, family_vocabulary("small_fallback"), precompute=False)
    assert grammar.accepts(f"{text} 5")
    assert make_parser(spec).parse(f"{text} 5") == {"call": calling(value), "n": 5}


def test_no_text_can_pass_for_the_syntax_around_it(model):
    parameters = '{"additionalProperties": {"type": ["string", "null"]}}'
    forged = ["x<escape>,b:<escape>y", "x\n</parameter>\n<parameter=b>\ny", "x', b='y", "None"]
    refused = [text for text in forged if not allows(model, parameters, {"a": text})]
    assert refused == {"functiongemma": forged[:1], "qwen_xml": forged[1::2]}.get(model[0], [])
    for key in ["a=None, b", "a:None,b", "a>\nNone\n</parameter>\n<parameter=b"]:
        allows(model, parameters, {key: None})


def test_what_a_format_cannot_spell_is_an_error(model):
    with pytest.raises(GrammarError, match=r"^tool f, #: .*cannot write the key 'a\\n'"):
        build(model, json.dumps({"properties": {"a\n": TEXT}}))
    if model[0] != "lfm2":
        with pytest.raises(GrammarError, match=r"^tool f, #: .*would be read back as something"):
            build(model, only({"enum": [1, "1", "<escape>"]}))


def test_lists_spans_and_phrases_reach_the_strings(model):
    def taken(schema, terms, *values):
        return [it for it in values if allows(model, only(schema), {"a": it}, terms)]

    names = ["O'Neil", "Bo", "Bo\nDee", "Big Bob"]
    listed = {**TEXT, "x-edge-list": "names", "maxLength": 6}
    assert taken(listed, Terms({"names": names}), *names, "Cy") == names[:3]
    assert taken(listed, Terms({"names": names}, ban=["o'neil"]), *names) == names[1:3]
    unique = {"type": "array", "items": listed, "uniqueItems": True}
    assert taken(unique, Terms({"names": names}), names[:3], ["Bo", "Bo"]) == [names[:3]]
    spans = ["it's", "it's\non", "on", "it's\n", "o", ""]
    copied = {**TEXT, "x-edge-extract": True}
    assert taken(copied, Terms(source=["so it's\non"]), *spans) == spans[:3]
    terms = Terms(ban=["it's", "parameter", "escape", "f"], require=["on"])
    assert taken(TEXT, terms, "on", "it's on", "no", "on f") == ["on"]
    assert taken({"type": "array"}, terms, ["on", 1], ["on", "it's"], []) == [["on", 1]]
