import json
import re
from itertools import pairwise, product
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, field_validator

from edge_automata import GrammarError, JsonSchema, Template, Tools, compile_grammar
from edge_automata.frontends.tools.formats import CALL_FORMATS
from edge_decode.parsers import ParseError, make_parser
from tests.families import family_vocabulary

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | st.text('é"\\{]/~ ,'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('a/~"'), inner, max_size=3),
    max_leaves=6,
)
TOOLS = [{"name": "say", "parameters": {"additionalProperties": True}}, {"name": "stop"}]


def leaves(value, pointer=""):
    if not (value and isinstance(value, dict | list)):
        return {pointer: value}
    found = {}
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        found |= leaves(item, f"{pointer}/{str(key).replace('~', '~0').replace('/', '~1')}")
    return found


def field_texts(parser, text):
    data = text.encode()
    return {
        name: data[start:end].decode() for name, (start, end) in parser.locate_fields(data).items()
    }


@settings(derandomize=True, deadline=None, max_examples=60)
@given(VALUES, st.sampled_from([None, 1]))
def test_json_fields_are_the_leaves_and_each_start_can_be_read(value, indent):
    parser, text = (
        make_parser(JsonSchema(True)),
        json.dumps(value, ensure_ascii=False, indent=indent),
    )
    assert {name: json.loads(t) for name, t in field_texts(parser, text).items()} == leaves(value)
    assert [parser.parse_partial(text[:end]) for end in range(len(text) + 1)][-1] == value


class Even(BaseModel):
    n: int

    @field_validator("n")
    @classmethod
    def is_even(cls, n):
        assert n % 2 == 0
        return n


def test_pydantic_instances_are_made_from_finished_texts_alone():
    parser = make_parser(Template("= {x}", {"x": Even}))
    assert parser.parse('= {"n": 2}') == {"x": Even(n=2)}
    assert parser.parse_partial('= {"n": 3}') == {"x": {"n": 3}}
    with pytest.raises(ParseError, match="follows the schema of Even"):
        parser.parse('= {"n": 3}')


@pytest.mark.parametrize("text", ["[" * 100_000 + "]" * 100_000, "9" * 5_000], ids=["deep", "long"])
def test_json_that_python_cannot_parse_is_our_error(text):
    with pytest.raises(ParseError):
        make_parser(JsonSchema(True)).parse(text)


@pytest.mark.parametrize("format", CALL_FORMATS)
def test_calls_are_read_back_whole_and_their_text_only_grows(format):
    form, parser = CALL_FORMATS[format], make_parser(Tools(TOOLS, "auto", True, format))
    # An argument may look like anything that surrounds it.
    inner = form.write([("stop", form.syntax.write_object({}))])
    tricky = {"a": inner, "b": {"arguments": {"é": [1.5]}, "name": "stop"}}
    calls = [("say", json.dumps(tricky, ensure_ascii=False)), ("stop", "{}")]
    said = "I <will> [try]" if form.call_marker else ""
    written = ((name, form.syntax.write_object(json.loads(it))) for name, it in calls)
    text = (said and said + "\n") + form.write(written)
    expected = [{"name": name, "arguments": json.loads(arguments)} for name, arguments in calls]
    assert parser.parse(text) == parser.parse_partial(text) == {"text": said, "calls": expected}
    assert field_texts(parser, text)["/calls/1/name"] == "stop"
    cut = text.encode().index(b"1.5") + 1
    assert parser.find_field(text.encode(), cut) == "/calls/0/arguments/b/arguments/é/0"

    assert [(call.name, call.arguments) for call in parser.split(text, True)[1]] == calls
    states = [parser.split(text[:end], False) for end in range(len(text) + 1)]
    for (before, _), (after, early_calls) in pairwise(states):
        assert after.startswith(before) and not early_calls


@pytest.mark.parametrize("format", CALL_FORMATS)
@pytest.mark.parametrize("text", ["<", "See [TOOL", 'Say {"name": "stop", "arguments": {}}'])
def test_text_that_only_resembles_a_call_is_text(format, text):
    parser = make_parser(Tools(TOOLS, "auto", format=format))
    assert parser.parse(text) == {"text": text, "calls": []}


def test_a_template_is_read_with_its_types_and_places():
    spec = Template('{why:think}\n{who} is {age:int}. {do:[{"name": "stop"}]} {tags:{}}')
    text = '<think>\nHm é\n</think>\nZoë is 15. {"name": "stop", "arguments": {}} ["a"]'
    parser, data = make_parser(spec), text.encode()
    do = {"text": "", "calls": [{"name": "stop", "arguments": {}}]}
    assert parser.parse(text) == {"why": "Hm é", "who": "Zoë", "age": 15, "do": do, "tags": ["a"]}
    assert parser.parse_partial(text[: text.index(" is") + 2]) == {"why": "Hm é", "who": "Zoë"}
    assert parser.find_field(data, data.index(b". ")) == "/age"
    assert field_texts(parser, text) == {
        "/why": "Hm é",
        "/who": "Zoë",
        "/age": "15",
        "/do/calls/0/name": "stop",
        "/do/calls/0/arguments": "{}",
        "/tags/0": '"a"',
    }


# Each type with its language as Python's `re` has it, and the way to its value.
KINDS = {
    "line": (r"[^\n]+", str),
    "text(2)": (r"(?s).{1,2}", str),
    "text": (r"(?s).+", str),
    "int": (r"[1-9]+", int),
    "number": (r"[1-9]+(\.[1-9]+)?", json.loads),
    "a|a1|1.": (r"a|a1|1\.", str),
    "/a*1?/": (r"a*1?", str),
    r"/1\.1|a/": (r"1\.1|a", str),
}
FIXED = ["", "", ".", "a", "\n", "aa", "a.a", "1", ".1"]
TEXTS = ["".join(chars) for size in range(6) for chars in product("a1.\n", repeat=size)]


def readings(text, slots):
    """Every way to cut the text, by brute force. Free text ends where what follows first occurs."""
    if not slots:
        return [] if text else [[]]
    (kind, after), *rest = slots
    pattern, parse = KINDS[kind]
    return [
        [parse(text[:end]), *others]
        for end in range(len(text) + 1)
        if re.fullmatch(pattern, text[:end]) and text.startswith(after, end)
        if not (after and kind.startswith(("line", "text"))) or text.find(after) == end
        for others in readings(text[end + len(after) :], rest)
    ]


def test_grammar_and_reader_agree_with_brute_force_on_every_short_text():
    random, vocabulary, compiled = Random(0), family_vocabulary("small_bytes"), 0
    for _ in range(120):
        slots = [
            (random.choice([*KINDS]), random.choice(FIXED)) for _ in range(random.randint(1, 2))
        ]
        spec = Template("".join(f"{{s{i}:{kind}}}{after}" for i, (kind, after) in enumerate(slots)))
        try:
            grammar = compile_grammar(spec, vocabulary, precompute=False)
        except GrammarError as error:
            assert "is unclear" in str(error)
            continue
        compiled += 1
        parser = make_parser(spec)
        for text in TEXTS:
            ways = readings(text, slots)
            if ways or len(text) < 5:
                assert len(ways) == grammar.accepts(text), (spec.text, text)
            if ways:
                assert list(parser.parse(text).values()) == ways[0], (spec.text, text)
                assert all(isinstance(parser.parse_partial(text[:end]), dict) for end in range(5))
    assert compiled > 80
