"""Labelled examples are read alike from each format, and every fault is named with its line."""

import json

import pytest

from edge_automata import Choice, JsonSchema, Template, Tools, Vocabulary, compile_grammar
from edge_decode import GrammarError
from edge_decode.tools import labelled
from edge_decode.tools.labelled import DatasetError, read_examples
from tests.tool_models import tool_model


def make_object(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


ORDER = JsonSchema(
    make_object(
        ["item", "count"],
        item={"enum": ["tea", "iced coffee"]},
        count={"type": ["integer", "null"], "maximum": 5000},
        price={"type": "number"},
        to_go={"type": "boolean"},
        code={"type": "string"},
        extras={"type": "array", "items": {"type": "string"}},
    )
)
TOOLS = [
    {"name": "dim", "parameters": make_object(["level"], level={"type": "integer", "maximum": 9})},
    {"name": "stop", "parameters": make_object()},
]
DIM = {"calls": [{"name": "dim", "arguments": {"level": 3}}]}
STOP = {"calls": [{"name": "stop", "arguments": {}}]}
ORDERS = [
    ("Two teas, café", {"item": "tea", "count": 2, "price": 2.5, "to_go": True, "code": "007"}),
    ("Iced", {"item": "iced coffee", "count": None, "extras": ["milk"]}),
    ("Hello", None),
]
CSV = """prompt,item,count,price,to_go,code,extras,decline
"Two teas, café",tea,2,2.5,true,007,,
Iced,iced coffee,,,,,"[""milk""]",
Hello,,,,,,,yes
"""
SPREADSHEET = """\ufeffOrders;;;;;;;;

Prompt; Item ;Count;Price;To go;Code;Extras;Decline;Remarks;
Two teas, café;Tea;2.0;2,5;TRUE;007;;no;checked;
;;;;;;;;
Iced;iced coffee;NULL;;;;"[""milk""]";;;
Hello;;;;;;;x;;
""".replace("\n", "\r\n")


def write_lines(*pairs):
    return "".join(json.dumps({"prompt": prompt, "value": value}) + "\n" for prompt, value in pairs)


def write_chat(**reply):
    earlier = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    asked = {"role": "user", "content": [{"type": "text", "text": "Go"}]}
    return json.dumps({"messages": [*earlier, asked, {"role": "assistant", **reply}]}) + "\n"


@pytest.fixture
def read(tiny_bundle, tmp_path):
    def read(text, spec=ORDER, lists=None, tokenizer=tiny_bundle):
        (file := tmp_path / "data").write_bytes(text if isinstance(text, bytes) else text.encode())
        grammar = compile_grammar(spec, Vocabulary.load(tokenizer), precompute=False)
        return read_examples(file, grammar, lists)

    return read


@pytest.mark.parametrize(
    "text",
    [
        write_lines(*ORDERS),
        "\ufeff" + write_lines(*ORDERS).replace("\n", "\r\n\r\n").replace(": 2,", ": 2.0,"),
        json.dumps([{"id": 1, "Prompt": p, "value": value} for p, value in ORDERS], indent=2),
        CSV,
        SPREADSHEET,
        SPREADSHEET.replace(";", "\t"),
    ],
)
def test_every_format_gives_the_same_examples(read, text):
    assert repr([(example.prompt, example.value) for example in read(text)]) == repr(ORDERS)


def test_an_example_knows_the_line_that_it_starts_on(read):
    assert [example.line for example in read(SPREADSHEET)] == [4, 6, 7]
    assert [it.line for it in read('prompt,value\n"a\nb",x\nc,x', Choice(["x"]))] == [2, 4]
    assert [example.line for example in read("\n" + write_lines(*ORDERS))] == [2, 3, 4]


@pytest.mark.parametrize(
    ("spec", "text", "values"),
    [
        (Tools(TOOLS), "prompt,tool,level\na,dim,3\nb,Stop,\nc,,", [DIM, STOP, None]),
        (
            Tools(TOOLS, "auto"),
            write_lines(("a", {"text": "", **DIM}), ("b", {"text": "No", "calls": []})),
            [DIM, None],
        ),
        (
            Tools(TOOLS),
            write_chat(tool_calls=[{"function": {"name": "dim", "arguments": '{"level": 3}'}}])
            + write_chat(content="I cannot"),
            [DIM, None],
        ),
        (
            ORDER,
            write_chat(content='{"count": 1, "item": "tea"}') + write_chat(refusal="No"),
            [{"item": "tea", "count": 1}, None],
        ),
        (Choice(["1", "two"]), "prompt,value\na,1\nb,Two\nc,", ["1", "two", None]),
        (Choice(["1", "two"]), write_chat(content="two"), ["two"]),
        (Template("{who} is {age:int}"), "prompt,who,age\na,12,7", [{"who": "12", "age": 7}]),
        (Template("{who} is {age:int}"), write_chat(content="Al is 7"), [{"who": "Al", "age": 7}]),
    ],
)
def test_labels_of_each_kind_of_grammar(read, spec, text, values):
    assert [example.value for example in read(text, spec)] == values


@pytest.mark.parametrize("name", ["hermes", "llama3", "mistral"])
def test_calls_are_checked_where_the_model_writes_them_with_control_tokens(read, tmp_path, name):
    tokenizer, good = tool_model(name, tmp_path), write_lines(("a", DIM))
    assert read(good, Tools(TOOLS), tokenizer=tokenizer)[0].value == DIM
    with pytest.raises(DatasetError, match="line 1: the field '/calls/0/arguments/level' is 30"):
        read(good.replace("3", "30"), Tools(TOOLS), tokenizer=tokenizer)


def test_a_list_holds_any_string_unless_it_is_given(read):
    spec = JsonSchema(make_object(["who"], who={"type": "string", "x-edge-list": "names"}))
    text = write_lines(("a", {"who": "Ann"}), ("b", {"who": "Bob"}))
    assert len(read(text, spec)) == 2
    with pytest.raises(DatasetError, match="line 2: the field '/who' is 'Bob'"):
        read(text, spec, {"names": ["Ann"]})
    with pytest.raises(GrammarError, match="no x-edge-list named 'rooms'"):
        read(text, spec, {"rooms": ["hall"]})


def test_an_extracted_string_must_be_in_its_own_prompt(read):
    spec = JsonSchema({"type": "string", "x-edge-extract": True})
    with pytest.raises(DatasetError) as raised:
        read(write_lines(("Call Ann", "Ann"), ("Call Bob", "Ann")), spec)
    [error] = raised.value.errors
    assert "line 2: the label is 'Ann'" in error


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (write_lines(("a", {"item": "gin", "count": 1})), "line 1: the field '/item' is 'gin'"),
        (write_lines(("a", {"item": "tea", "count": 6000})), "'/count' is 6000.*maximum.: 5000"),
        (write_lines(("a", {"count": 1, "price": 2.5})), "lacks the required key 'item'"),
        (write_lines(("a", {"item": "tea"})), "lacks the required key 'count'"),
        (write_lines(("a", {"item": "tea", "count": 1, "n": 1})), "has the key 'n'"),
        (write_lines((" ", None)), "the prompt is empty"),
        (write_lines(("\ud800", None)), "lone surrogate"),
        (write_lines((7, None)), "the prompt is 7"),
        ('{"text": "a", "label": 1}', r"has the keys \['text', 'label'\]"),
        ('{"prompt": "a", "prompt": "b", "value": null}', "'prompt' occurs twice"),
        ('{"prompt": "a", "value": NaN}', "NaN is not a JSON value"),
        ('{"prompt": "a", "value": ' + "[" * 200_000, "nested too deeply"),
        ('{"messages": [{"role": "user", "content": "a"}]}', '"assistant" reply'),
        (write_chat(content="Tea"), "content is not valid JSON"),
        ("", "has no examples"),
        ("prompt,item,count\n", "has no examples"),
        ("text,item,count\na,tea,1", 'a "prompt" column'),
        ("prompt,item,count,prize\n", "no field for the column 'prize'"),
        ("prompt,item,count,Count\n", "'count' occurs twice"),
        ("prompt,item\na,tea", "no 'count' column"),
        ("prompt,item,count\na, b,tea,1", "line 2: has 4 cell"),
        ("prompt,item,count\na,tea", "line 2: has 2 cell"),
        ('prompt,item,count\na,tea,1\n"b,tea,1\nc,tea,1', "line 3: is not valid CSV"),
        ("prompt;item;count\na;tea;1.000", "can be read in two ways"),
        ("prompt,item,count\na,tea,many", "'/count' is 'many'"),
        ("prompt,item,count,decline\na,tea,1,yes", "marked to be declined, but has"),
        ("prompt,item,count\ncafé,tea,1".encode("cp1252"), "line 2: is not UTF-8"),
        (CSV.encode("utf-16-le")[:40], "UTF-16"),
    ],
    ids=lambda given: repr(given)[:40],
)
def test_a_fault_is_named(read, text, message):
    with pytest.raises(DatasetError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (write_lines(("a", {"calls": [{"name": "go", "arguments": {}}]})), "no tool named 'go'"),
        (write_lines(("a", DIM["calls"][0])), "a value for tools is"),
        (write_lines(("a", {"calls": DIM["calls"] * 2})), "the grammar refuses"),
        (write_chat(content=json.dumps(DIM["calls"][0])), "writes a call as text"),
        ("prompt,tool,level\na,stop,3", "the tool stop has no argument 'level'"),
        ("prompt,tool,level\na,,3", "a row without a tool has no argument"),
    ],
)
def test_a_faulty_call_is_named(read, text, message):
    with pytest.raises(DatasetError, match=message):
        read(text, Tools(TOOLS))


def test_faults_are_reported_together_up_to_a_limit(read):
    text = write_lines(("a", 1)) + '{"prompt": "b",\n' + write_lines(*ORDERS, ("c", 2))
    with pytest.raises(DatasetError) as raised:
        read(text)
    assert [it.split(": ")[1] for it in raised.value.errors] == ["line 1", "line 2", "line 6"]
    with pytest.raises(DatasetError, match="more faults, from line 21 on") as raised:
        read("{\n" * 500)
    assert len(raised.value.errors) == 21


@pytest.mark.parametrize(
    ("limit", "message"), [("MAX_EXAMPLES", "more than 2 examples"), ("MAX_BYTES", "larger than")]
)
def test_limits(read, monkeypatch, limit, message):
    monkeypatch.setattr(labelled, limit, 2)
    with pytest.raises(DatasetError, match=message):
        read(CSV)
