"""What grammars match. The oracle for random ones lists their short texts by a fixed point."""

import itertools
import random

import pytest

from edge_automata import Gbnf, GrammarError, compile_grammar, ir
from edge_automata.frontends.gbnf import lower_gbnf
from edge_automata.frontends.gbnf.optimizer import list_callees, list_post_order
from tests.families import family_vocabulary

LONGEST = 5
TEXTS = ["".join(text) for n in range(LONGEST + 1) for text in itertools.product("ab", repeat=n)]
NAMES = ["root", "x", "y-1"]
LITERALS = {'"a"': {"a"}, '"b"': {"b"}, '"ab"': {"ab"}, '""': {""}, "[ab]": {"a", "b"}}
REPEATS = {"?": (0, 1), "*": (0, LONGEST), "+": (1, LONGEST), "{2}": (2, 2), "{1,2}": (1, 2)}


def compiled(source):
    return compile_grammar(Gbnf(source), family_vocabulary("small_fallback"), precompute=False)


def joined(*languages):
    texts = {""}
    for language in languages:
        texts = {a + b for a in texts for b in language if len(a + b) <= LONGEST}
    return texts


def random_body(rng, depth):
    """GBNF text, and a function from the rules' languages to that of the text."""
    rows = [
        [random_term(rng, depth) for _ in range(rng.randint(0, 3))]
        for _ in range(rng.randint(1, 3))
    ]
    return (
        " | ".join(" ".join(text for text, _ in row) for row in rows),
        lambda rules: set().union(*(joined(*(term(rules) for _, term in row)) for row in rows)),
    )


def random_term(rng, depth):
    kind = rng.choice(["literal"] * 4 + ["call"] * 2 + ["group", "repeat"] * bool(depth))
    if kind == "literal":
        literal = rng.choice(list(LITERALS))
        return literal, lambda rules: LITERALS[literal]
    if kind == "call":
        name = rng.choice(NAMES)
        return name, lambda rules: rules[name]
    if kind == "group":
        text, body = random_body(rng, depth - 1)
        return f"({text})", body
    text, term = random_term(rng, depth - 1)
    repeat, (least, most) = rng.choice(list(REPEATS.items()))
    counts = range(least, most + 1)
    return text + repeat, lambda rules: set().union(*(joined(*[term(rules)] * n) for n in counts))


@pytest.mark.parametrize("seed", range(3))
def test_random_grammars(seed):
    rng = random.Random(seed)
    for _ in range(60):
        bodies = {name: random_body(rng, 2) for name in NAMES}
        source = "".join(f"{name} ::= {text}\n" for name, (text, _) in bodies.items())
        known, languages = None, {name: set() for name in NAMES}
        while known != languages:
            known = languages
            languages = {name: body(known) for name, (_, body) in bodies.items()}
        try:
            accepted = set(filter(compiled(source).accepts, TEXTS))
        except GrammarError as error:
            assert "matches nothing" in error.reason, source
            accepted = set()
        assert accepted == languages["root"], source


@pytest.mark.parametrize(
    ("source", "accept", "reject"),
    [
        (r'root ::= "\t\n\r\\\"\[\]\-\x41\u00e9\U0001F98A"', ['\t\n\r\\"[]-Aé🦊'], ["", "\t"]),
        (r'root ::= "\xe9" [\x80-\U7FFFFFFF]', ["é🦊"], ["éa", "Ã©é"]),
        (r"root ::= [-a] [a-] [a\-c] [\]^] [#]", ["---]#", "aac^#"], ["--b]#"]),
        ("root ::= . .", ["a\n", "🦊é"], ["a", "abc"]),
        ('root ::= "ab"{ 2 , 3 } "c"{1,} "d"{0}', ["ababc", "abababcc"], ["abc", "ababcd"]),
        ('root ::= "a"{2}{3}', ["a" * 6], ["aa", "aaa"]),
        ('root ::= "a"{3,3000}', ["aaa", "a" * 3000], ["aa", "a" * 3001]),
        ('root ::= (w " "?){1,50}\nw ::= [a-z]{1,20}', ["ab c", "a " * 50], ["a " * 51]),
        ('root ::= w{2,1000}\nw ::= [a-z]+ " "?', ["ab", "ab cd "], ["a ", "a  b"]),
        ('root ::= l{1,30}\nl ::= .{1,40} "\\n"', ["a\n\n\n"], ["a" * 41 + "\n"]),
        ('root ::= | "a" | ()', ["", "a"], ["aa"]),
        ('root ::= x "b"\nx ::=', ["b"], [""]),
        ('root ::=\n  "a"\n  "b" # why\n\n  | x\nx ::= "c"', ["ab", "c"], ["a"]),
        (
            '\ufeffroot ::= "a\r\nb" # c\r\n  | My_Rule\rMy_Rule ::= "c"\r\n',
            ["a\nb", "c"],
            ["a\r\nb"],
        ),
        ('root ::= "(" root ")" root | ""', ["", "(()())()"], ["(()", ")("]),
        ('root ::= root root | root | "a"', ["a", "a" * 12], ["", "b"]),
        ('root ::= x "c" | "a"\nx ::= root "b"', ["a", "abcbc"], ["ab"]),
        ('root ::= x ":" (=[0-9] x)\nx ::= [a-z]{1, -1} (= ":")', ["ab:"], ["ab", ":"]),
        (r'root ::= "\a\b\e\f\v\0\/" [^]', ["\a\b\x1b\f\v\0/\n"], [""]),
        ('root ::= a.b a.a+\na.b ::= "x"\na ::= "y"', ["xy-yy"], ["xyy", "xy-yy-y"]),
        ('root ::= Token("b")\nToken ::= Regex("a\\\\d+")', ["a12b"], ["ab"]),
        (
            'root ::= TagDispatch(("<a>", n), ("<b>", n), excludes=("!",))\nn ::= [0-9] ";"',
            ["", "x<a", "x<a>1;y<b>2;"],
            ["<a>", "<a>x<b>1;", "x!", "!<a>1;"],
        ),
        (
            'root ::= TagDispatch(("<a>", n), loop_after_dispatch=false)\nn ::= [0-9]',
            ["x", "x<a>1"],
            ["x<a>1y"],
        ),
        ('root ::= !<end>+ "<end>"', ["a<en<end>"], ["<end>", "a<end>b<end>"]),
        ('root ::= ((!<end>))* "<end>"', ["<end>", "a<en<end>"], ["a<end>b<end>"]),
    ],
)
def test_forms(source, accept, reject):
    assert list(filter(compiled(source).accepts, accept + reject)) == accept


@pytest.mark.parametrize(
    "source",
    [
        'root ::= "\\"" char* "\\""\nchar ::= [^"\\\\] | "\\\\u" hex{4}\nhex ::= [0-9a-f]',
        'root ::= "a" ws "b" ws\nws ::= ([ \\t\\n] ws)?',
        'root ::= char{1,100000}\nchar ::= [a-z] | "%" [0-9]{2}',
        'root ::= "a" odd | ""\nodd ::= "b" root',
        "root ::= root digit | digit\ndigit ::= [0-9]",
    ],
)
def test_lexical_rules_cost_no_calls(source):
    assert list_callees(lower_gbnf(source)) == []


def test_free_text_that_is_used_twice_is_shared():
    first, second = list_callees(lower_gbnf('root ::= text "," text\ntext ::= [^,]*'))
    assert first is second


def test_inlining_does_not_grow_exponentially():
    rules = [f"r{n} ::= r{n + 1} r{n + 1}" for n in range(60)]
    root = lower_gbnf("\n".join(["root ::= r0", *rules, 'r60 ::= "a"?']))
    assert len(list_post_order(root, list_callees, set())) > 50


@pytest.mark.parametrize("last", ['"b"', '"b" | root'])
def test_a_long_chain_of_rules(last):
    rules = [f'r{n} ::= "a" r{n + 1}' for n in range(2000)]
    grammar = compiled("\n".join(["root ::= r0", *rules, f"r2000 ::= {last}"]))
    assert grammar.accepts("a" * 2000 + "b")
    assert not grammar.accepts("a" * 1999 + "b")


def test_token_lists():
    (rule,) = list_callees(lower_gbnf("root ::= <[7,10-12]>"))
    assert rule.body == ir.Alt(tuple(map(ir.Token, [7, 10, 11, 12])))


@pytest.mark.parametrize("reference", ["<|im_start|>", "<[1]>", "Token(1, 3)"])
def test_a_control_token_is_reached_only_by_reference(reference):
    vocabulary = family_vocabulary("smollm2")
    assert vocabulary.token_bytes[1] == b"<|im_start|>"
    matcher = compile_grammar(Gbnf(f"root ::= {reference} .*"), vocabulary).matcher()
    assert not matcher.advance(vocabulary.encode("<")[0])
    assert matcher.advance(1)
    assert not matcher.advance(1)
    assert matcher.is_accepting


def test_a_reference_to_a_text_token_matches_its_text():
    vocabulary = family_vocabulary("smollm2")
    (word,) = vocabulary.encode("the")
    matcher = compile_grammar(Gbnf(f"root ::= <[{word}]>"), vocabulary).matcher()
    assert all(matcher.advance(*vocabulary.encode(letter)) for letter in "the")
    assert matcher.is_accepting


@pytest.mark.parametrize("run", ["!<[3]>*", "(!<[3]>)*", "!<[3]>+"])
def test_a_run_between_two_token_ids(run):
    vocabulary = family_vocabulary("smollm2")
    grammar = compile_grammar(Gbnf(f"root ::= <[1]> {run} <[3]>"), vocabulary, precompute=False)

    def accepts(*tokens):
        matcher = grammar.matcher()
        return all(map(matcher.advance, tokens)) and matcher.is_accepting

    assert accepts(1, *vocabulary.encode("a < b"), 3)
    assert accepts(1, 3) == run.endswith("*")
    assert not accepts(1, 3, 3)
    assert not accepts(1, *vocabulary.encode(vocabulary.token_bytes[3].decode()), 3)
