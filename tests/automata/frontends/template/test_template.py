import pytest

from edge_automata import (
    Choice,
    Gbnf,
    Grammar,
    GrammarError,
    JsonSchema,
    Template,
    Tools,
    Vocabulary,
    compile_grammar,
)
from edge_automata.terms import Terms
from tests.families import family_vocabulary
from tests.tool_models import takes, tool_model

STOP = [{"name": "stop"}]


def compiled(text, slots=None):
    return compile_grammar(Template(text, slots), family_vocabulary("small_bytes"), False)


@pytest.mark.parametrize(
    ("text", "accepted", "refused"),
    [
        ("{a}", ["x y"], ["", "x\ny"]),
        ("{a:int}", ["0", "-" + "9" * 18], ["-0", "9" * 19]),
        ("{a:text(3)}", ["é\ny"], ["", "abcd"]),
        ("{a:line(1000000)}!", ["x!"], ["!", "x!y!"]),
        ("{a} is {b:int}.", ["A island is -12."], ["A is B is 1.", "A is 1.0.", "A is 01."]),
        ("{a:text}\nA: {b:bool}", ["x\nA\nA: true"], ["x\nA: \nA: true", "x\nA: 1"]),
        ("{a:text}aab", ["xaaab"], ["xaabaab"]),
        ("{a:text}aba", ["xaaba"], ["xababa"]),
        ("{ a : New York | Paris } {b:number}", ["New York 1.5"], ["New 1"]),
        (r"{{{a:/[/}]\/x{2}/}}}", ["{}/xx}"], ["{}/x}"]),
        ('{a:{"enum": ["}", 1]}};', ['"}";', "1;"], ["2;"]),
        ('{a:[{"name": "stop"}]}.', ['{"name": "stop", "arguments": {}}.'], ["."]),
        (
            "{a:think(2)}{b:int}",
            ["<think></think>1", "<think>\n<</think>1"],
            ["<think>abc</think>1"],
        ),
    ],
)
def test_languages(text, accepted, refused):
    grammar = compiled(text)
    assert [answer for answer in accepted + refused if grammar.accepts(answer)] == accepted


@pytest.mark.parametrize(
    ("text", "slots", "message"),
    [
        ("Hello", {}, "has no slot"),
        ('{a}\n {"b": 1}', {}, "line 2, column 2: this is not a slot"),
        ("{a} }", {}, "column 5: this is not a slot"),
        ("{a:int", {}, "not closed"),
        ("{a:Int}", {}, "'Int' is not a slot type"),
        ("{a:x||y}", {}, "is not a slot type"),
        ("{a:text(0)}", {}, "is not a slot type"),
        ('{a:{"type": }}', {}, "not JSON"),
        ("x {a:/(/}", {}, "line 1, column 3, slot a, column"),
        ('{a:{"minimum": "x"}}', {}, "slot a, #/minimum"),
        ("{a} {a}", {}, "an earlier slot is named a"),
        ("{a}\ud800", {}, "column 4: this is a lone surrogate"),
        ("{a}", {"b": Choice(["x"])}, "`slots` names 'b'"),
        ("{a:int}", {"a": Choice(["x"])}, "a type here and one in `slots`"),
        ("{a}", {"a": Gbnf('root ::= "x"')}, "the slot 'a' must be"),
        ("{a}{b}", {}, "slot a is unclear"),
        ("{a:int}{b}", {}, "more digits"),
        ("{a:number}.{b}", {}, "more of a number"),
        ("{a:/[a-z ]+/} {b}", {}, "can also match"),
        ("{a:New|New York} {b}", {}, "'New York ' starts like 'New '"),
        ("{a}", {"a": JsonSchema(True, whitespace="flexible")}, "flexible"),
        ("{a}.", {"a": Tools(STOP, parallel=True)}, "not exactly one call"),
        ("{a} {b}", {"a": Tools(STOP), "b": Tools(STOP)}, "an earlier slot has tools"),
    ],
)
def test_refusals(text, slots, message):
    with pytest.raises(GrammarError, match=message):
        compiled(text, slots)


def test_terms_reach_the_slots_but_not_the_fixed_text():
    grammar = compiled('no {a}, {b:no|yes} {c:think}{d:{"type": "string", "x-edge-extract": true}}')
    terms, right = Terms(ban=["no", "think"], source=["at ten"]), 'no x, yes <think>y</think>"ten"'
    assert grammar.accepts(right, terms)
    for old, new in [("x", "no"), ("yes", "no"), (">y", ">no"), ("ten", "six")]:
        assert not grammar.accepts(right.replace(old, new), terms)


def test_thinking_takes_the_control_tokens_and_other_text_does_not(tmp_path):
    vocabulary = Vocabulary.load(tool_model("thinking", tmp_path))
    grammar = compile_grammar(Template("{why:think}<|done|>"), vocabulary, False)
    assert takes(grammar, vocabulary, "«<think>»\nHm.\n«</think>»<|done|>")
    assert not takes(grammar, vocabulary, "<think>Hm.</think><|done|>")
    assert not takes(grammar, vocabulary, "«<think>»</think>«</think>»<|done|>")
    assert not takes(grammar, vocabulary, "«<think>»«</think>»«<|done|>»")


def test_a_stored_template_keeps_its_slots_and_their_tool_format(tmp_path):
    vocabulary = Vocabulary.load(tool_model("hermes", tmp_path))
    spec = Template("{a} {b}", {"a": {"type": "null"}, "b": Tools(STOP)})
    compile_grammar(spec, vocabulary, False).save(tmp_path / "g")
    slots = Grammar.load(tmp_path / "g", vocabulary).spec.slots
    assert slots == {"a": JsonSchema({"type": "null"}), "b": Tools(STOP, format="hermes")}
