import pytest

from edge_automata import Gbnf, GrammarError, compile_grammar
from edge_automata.limits import LIMITS
from tests.families import family_vocabulary


def compiled(source):
    return compile_grammar(Gbnf(source), family_vocabulary("small_fallback"), precompute=False)


@pytest.mark.parametrize(
    ("source", "line", "column", "cause"),
    [
        ("", 1, 1, "no rule is named root"),
        ('Root ::= "a"', 1, 1, "no rule is named root"),
        ('root ::= "a"\r\n  | word', 2, 5, "word is not defined"),
        ('root ::= "a"\nunused ::= word', 2, 12, "word is not defined"),
        ('root ::= "a"\n\nroot ::= "b"', 3, 1, "already defined at line 1"),
        ('root = "a"', 1, 1, "name ::="),
        ('root ::= x\nx := "a"', 2, 3, "name ::="),
        ('root ::= "a', 1, 10, "string is never closed"),
        ('root ::= "a\nx ::= "b"', 2, 9, "literal at line 1, column 10"),
        ("root ::= [a", 1, 10, "class is never closed"),
        ('root ::= ("a" ("b")\nx ::= "c"', 1, 10, "group is never closed"),
        ('root ::= "a")', 1, 13, "closes no group"),
        ('root ::= "a" | *', 1, 16, "nothing to repeat"),
        ('root ::= "a"{,3}', 1, 13, "count is written"),
        ('root ::= "a"{3,2}', 1, 13, "above its maximum"),
        ("root ::= 'a'", 1, 10, "double quotes"),
        ('root ::= "a";', 1, 13, "not allowed here"),
        (r"root ::= [a\d]", 1, 12, "not a valid escape"),
        ('root ::= "a\nb\\x4"', 2, 2, "not a valid escape"),
        (r'root ::= "\ud83e\udd8a"', 1, 11, "not a valid character"),
        (r'root ::= "\UFFFFFFFF"', 1, 11, "not a valid character"),
        ("root ::= [+-*/]", 1, 11, "backwards"),
        ("root ::= []", 1, 10, "empty"),
        ("root ::= <think", 1, 10, "token is never closed"),
        pytest.param("root ::= <\ud800>", 1, 10, "token", id="surrogate in a token"),
        ("root ::= <[3-1]>", 1, 10, "token ids are written"),
        ("root ::= <[x]>", 1, 10, "token ids are written"),
        ("root ::= <[0-4000000000]>", 1, 10, "token ids"),
        ('root ::= "a" <no-such-token>', 1, 14, "no-such-token"),
        ('root ::= "a" <[999999]>', 1, 14, "999999"),
        ("root ::= !<end>", 1, 10, "negated token"),
        ("root ::= !<end>{0,9}", 1, 10, "negated token"),
        ("root ::= !<[5,6]>*", 1, 10, "negated token"),
        ('root ::= (!<end> | "a")*', 1, 11, "negated token"),
        ("root ::= !<[999999]>*", 1, 10, "999999"),
        ('root ::= "a" (= b)', 1, 17, "b is not defined"),
        ('root ::= ("a" (= "b")) "b"', 1, 15, "end of a rule"),
        ('root ::= "a", "b"', 1, 13, "not allowed here"),
        ("root ::= a.b", 1, 10, "a.b is not defined"),
        ("root ::= ExcludeToken(3)", 1, 10, "not supported"),
        ('root ::= Regex("(")', 1, 10, "never closed"),
        ('root ::= TagDispatch(stop_str=("a"))', 1, 10, "takes pairs"),
        ('root ::= "a" root', 1, 1, "matches nothing"),
    ],
)
def test_refusal_names_place_and_cause(source, line, column, cause):
    with pytest.raises(GrammarError, match=cause) as refusal:
        compiled(source)
    assert refusal.value.place == f"line {line}, column {column}"


@pytest.mark.parametrize(("opening", "closing"), [("(", ")"), ('("b" | "c" ', ")?"), ("", "?")])
def test_nesting(opening, closing):
    def nested(depth):
        return f'root ::= {opening * depth}"a"?{closing * depth}'

    assert compiled(nested(LIMITS.nesting)).accepts("")
    with pytest.raises(GrammarError, match="nest"):
        compiled(nested(10_000))
