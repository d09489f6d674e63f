"""Lark grammars. The oracle is the lark library, with its default parser and lexer."""

import itertools
import random
import re
from dataclasses import replace
from importlib.resources import files

import lark
import pytest

from edge_automata import Grammar, GrammarError, Lark, Terms, compile_grammar
from edge_automata.limits import LIMITS
from edge_automata.sources import read_source
from tests.automata.frontends.json_schema.harness import byte_vocabulary
from tests.families import family_vocabulary

TERMINALS = ['"a"', '"b"', '"ab"', "/a+/", "/[ab]+/", "/ba*/", "/[ab]{1,2}/", "/a[ab]*?b/", "/b ?/"]
IGNORED = ["", '%ignore " "', "%ignore / +/", "%ignore / a*/"]


def compiled(source):
    return compile_grammar(Lark(source), byte_vocabulary(), precompute=False)


def list_texts(alphabet, longest):
    return ["".join(it) for n in range(longest + 1) for it in itertools.product(alphabet, repeat=n)]


def filter_with_lark(source, texts):
    parser = lark.Lark(source, ambiguity="forest")

    def parses(text):
        try:
            parser.parse(text)
        except lark.UnexpectedInput:
            return False
        return True

    return list(filter(parses, texts))


def random_body(rng, depth):
    def random_item():
        kind = rng.choice(["terminal"] * 4 + ["rule"] + ["group"] * bool(depth))
        if kind == "group":
            return f"({random_body(rng, depth - 1)}){rng.choice(['', '?', '*', '+', '~1..2'])}"
        return rng.choice(TERMINALS if kind == "terminal" else ["y", "x", "x"])

    rows = (range(rng.randint(1, 3)) for _ in range(rng.randint(1, 2)))
    return " | ".join(" ".join(random_item() for _ in row) for row in rows)


def test_random_grammars_match_what_lark_parses():
    rng, texts, matched = random.Random(0), list_texts("ab ", 4), 0
    for _ in range(40):
        source = (
            f"start: y\ny: {random_body(rng, 1)}\nx: {random_body(rng, 1)} |\n{rng.choice(IGNORED)}"
        )
        try:
            accepted = list(filter(compiled(source).accepts, texts))
        except GrammarError as error:
            assert "matches nothing" in error.reason, source
            accepted = []
        assert accepted == filter_with_lark(source, texts), source
        matched += len(accepted)
    assert matched > 400


@pytest.mark.parametrize(
    ("names", "alphabet"),
    [
        ("DIGIT HEXDIGIT INT SIGNED_INT DECIMAL FLOAT SIGNED_FLOAT NUMBER SIGNED_NUMBER", "1.e-"),
        ("LCASE_LETTER UCASE_LETTER LETTER WORD CNAME", "aZ_1"),
        ("WS WS_INLINE CR LF NEWLINE SH_COMMENT", " \r\n#"),
        ("ESCAPED_STRING SQL_COMMENT", '"\\\n-'),
        ("C_COMMENT CPP_COMMENT", "/*\n"),
    ],
)
def test_the_common_terminals_are_those_of_lark(names, alphabet):
    texts = list_texts(alphabet, 9 - len(alphabet))
    definitions = (files("lark") / "grammars" / "common.lark").read_text()
    for name in names.split():
        source = f"start: {name}\n%import common.{name}"
        pattern = lark.Lark(source).get_terminal(name).pattern.to_regexp()
        expected = [it for it in texts if (found := re.match(pattern, it)) and found[0] == it]
        assert list(filter(compiled(source).accepts, texts)) == expected, name
        if name in ("ESCAPED_STRING", "C_COMMENT"):  # these have lazy quantifiers and a lookbehind
            assert (
                list(filter(compiled(f"start: {name}\n{definitions}").accepts, texts)) == expected
            )


ARITHMETIC = """\
?start: sum
?sum: product | sum ("+" | "-") product -> add  // a comment
!product.2: atom (("*" | "/") atom)*
atom: NUMBER
    # another
    | NAME | "(" sum ")"
NAME.-1: /[a-z]{1,8}/
%import common (NUMBER, SH_COMMENT)
%import common.WS -> _BLANK
%ignore _BLANK
%ignore SH_COMMENT
"""


@pytest.mark.parametrize(
    ("source", "accept", "reject"),
    [
        (ARITHMETIC, ["1 + 2*3", " (w-4)/2.5 ", "1 # a\n+ 2"], ["1 +", "1 2", "1 + # 2", "W"]),
        ('start: "go" W "to" W\nW: /[a-z]+/\n%ignore " "', ["go a to b", "goa tob"], ["go atob"]),
        ('start: "a"~2 B~1..2 ["c"]\nB: "b"~2', ["aabb", "aabbbbc"], ["abb", "aabbb"]),
        ('start: "on"i /x.y/si "a".."c"', ["ONX\nyb"], ["onxyb", "onx-yB"]),
        ("start: /a  # one\n [ ]b/x \\\n /\\//", ["a b/"], ["ab/"]),
        (r'start: "\"\\\n\x41\u00e9\U0001F98A\d"', ['"\\\nAé🦊\\d'], [""]),
        ('start: l{l{"a", ","}, ";"}\nl{x, s}: x (s x)*', ["a", "a,a;a"], ["a;", ""]),
        ('start: n{"a"}\nn{x}: x | "(" n{x} ")"', ["((a))"], ["(a"]),
        ('start: a\na: "x"\n%extend a: "y"', ["x", "y"], ["xy"]),
        ('%import common.INT\nstart: INT\n%override INT: "7"', ["7"], ["8"]),
        ('start: S ("," S)*\nS: /".*?"s?/ | /[a-z]+/', ['"a","b"s,cd'], ['"a"b"']),
        ("start: /(?!if$)[a-z]+/", ["i", "iff"], ["if"]),
    ],
)
def test_forms_of_lark(source, accept, reject):
    assert filter_with_lark(source, accept + reject) == accept
    assert list(filter(compiled(source).accepts, accept + reject)) == accept


CALLS = """\
start: call* TEXT
call: head "=f>" %json {"type": "object", "properties": {"n": {"type": "integer"}}} "</fn>"
head[lazy]: TEXT "<fn"
TEXT: /(.|\\n)*/
"""


@pytest.mark.parametrize(
    ("source", "accept", "reject"),
    [
        ('start: "a"{2} my-b{,2} "c"{1,}\nmy-b: "b"', ["aac", "aabbcc"], ["ac", "aabbbc"]),
        ("start: /^[a-z]*$/ /[0-9]{0,3000}/", ["", "ab", "a" + "1" * 3000], ["1" * 3001]),
        (r'start: "\/\b\ud83e\udd8a" ""', ["/\b🦊"], [""]),
        ("query: 'a' (\n'b'\n'c')\nother: 'd'", ["abc"], ["d"]),
        ('\ufeffstart: "a"\r\n\r\n  | b\rb: "c"\r\n', ["a", "c"], ["ac"]),
        ("start: A\nA: /[a-c]+/ & ~/.*bb.*/ | /d/", ["abab", "d"], ["abba", "ad"]),
        ('start: t "!"\nt[capture="x", suffix="."]: /.*/', ["a!b.!"], ["a.b.!", "a!"]),
        (CALLS, ["hi", 'a<fn=f>{"n":1}</fn>b<fn=f>{ }</fn>'], ["a<fn=g>", '<fn=f>{"n":""}</fn>']),
        ('start: "=" %json {"type": "string", "maxLength": 2}', ['="ab"'], ['="abc"']),
        (
            'start: %json {"items": {}, "x-guidance": {"whitespace_flexible": false}}',
            ["[]"],
            ["[ ]"],
        ),
        ('start: %regex {"substring_words": "to be. or"}', ["", "be. ", "or"], ["b", "to or"]),
        ('%llguidance {"ignore_once": true}\nstart: "a" "b"\n%ignore " "', ["a b"], ["a  b"]),
        ('start: "a" "b"\n%ignore " "', [f"a{' ' * 20}b"], [f"a{' ' * 21}b"]),
        (r"start: /\p{Greek}[[:digit:]][a-z&&[^b]]/", ["α1a"], ["a1a", "α1b"]),
    ],
)
def test_forms_of_llguidance_and_vllm(source, accept, reject):
    assert list(filter(compiled(source).accepts, accept + reject)) == accept


@pytest.mark.parametrize("reference", ["<|im_start|>", "<[1]>", "<[1,3-4]>"])
def test_a_special_token_ends_free_text(reference):
    vocabulary = family_vocabulary("smollm2")
    spec = Lark(f'start: /(.|\\n)*/ {reference} "a"')
    matcher = compile_grammar(spec, vocabulary, precompute=False).matcher()
    assert all(map(matcher.advance, vocabulary.encode("<|im_start|>a")))
    assert not matcher.is_accepting
    assert all(map(matcher.advance, [1, *vocabulary.encode("a")]))
    assert matcher.is_accepting


@pytest.mark.parametrize(
    ("source", "place", "cause"),
    [
        ('A: "a"', "1, column 1", "has no rule"),
        ('start: "a"\r\n  | word', "2, column 5", "word is not defined"),
        ('start: "a"\nunused: INT', "2, column 9", "import it"),
        ('start: "a"\nstart: "b"', "2, column 1", "already defined at line 1"),
        ('root ::= "a"', "1, column 6", "GBNF"),
        ('start = "a"', "1, column 7", "name: ..."),
        ('start: "a', "1, column 8", "never closed"),
        ('start: /a\nb: "/"', "1, column 8", "spans lines"),
        ('start: ("a"\nb: "c"', "1, column 8", "never closed"),
        ('start: "a")', "1, column 11", "closes nothing"),
        ('start: "a"+*', "1, column 12", "nothing to repeat"),
        ('start: "a"~3..2', "1, column 11", "above its maximum"),
        ('start: "z".."a"', "1, column 8", "range"),
        ('start: "\\ud800"', "1, column 8", "surrogate"),
        ("start: /(a)\\1/i", "1, column 8, character 4 of the regex", "back-reference"),
        ("start: /if\\b/", "1, column 8", "past the edge"),
        ('start: A\nA: "a" A?', "2, column 8", "contains itself"),
        ('start: A\nA: b\nb: "b"', "2, column 4", "cannot be part of a terminal"),
        ("start: A\nA: <end>", "2, column 4", "cannot be part of a terminal"),
        ("start: <nope>", "1, column 8", "no token"),
        ("start: <[^1]>", "1, column 8", "token ids are written"),
        ("start: a\na[max_tokens=3]: /.*/", "2, column 3", "bound the characters"),
        ('start: a\na[stop="."]: /.*/', "2, column 3", "suffix"),
        ("start: @other", "1, column 8", "another grammar"),
        ("start: %int_ranges {}", "1, column 8", "not supported"),
        ("start: A\n%declare A", "2, column 1", "no pattern"),
        ("start: A\n%import .mine.A", "2, column 1", "cannot be imported"),
        ('start: %json {\n"type": }', "2, column 9", "not JSON"),
        ('start: %json {"maxlength": 1}', "1, column 8, #/maxlength", "maxLength"),
        ("start: t\nt{x}: x", "1, column 8", "t{x}"),
        ('start: "<" TEXT ">"\nTEXT: /.+/', "2, column 7", "longest match"),
        ('start: "a" start', "1, column 1", "matches nothing"),
    ],
)
def test_refusal_names_place_and_cause(source, place, cause):
    with pytest.raises(GrammarError, match=re.escape(cause)) as refusal:
        compiled(source)
    assert refusal.value.place == f"line {place}"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (f'start: {"(" * 5000}"a"{")" * 5000}', "nest"),
        ('start: t{"a"}\nt{x}: x | t{(x x)}', "without end"),
        (
            "".join(f"A{n}: A{n + 1} A{n + 1}\n" for n in range(40))
            + f'A40: "{"a" * 9999}"\ns: A0',
            "too large",
        ),
    ],
    ids=["groups", "templates", "terminals"],
)
def test_a_grammar_that_explodes_is_refused(source, cause, monkeypatch):
    monkeypatch.setattr(
        "edge_automata.fsm.compile_budget.LIMITS", replace(LIMITS, compile_steps=10**6)
    )
    with pytest.raises(GrammarError, match=cause):
        compiled(source)


def test_groups_nest_up_to_the_limit():
    opening, closing = '("b" | "c" ' * LIMITS.nesting, ")?" * LIMITS.nesting
    assert compiled(f'start: {opening}"a"{closing}').accepts("ccb")


def test_a_file_is_stored_and_loaded(tmp_path):
    (tmp_path / "sum.LARK").write_text(ARITHMETIC, encoding="utf-8-sig", newline="\r\n")
    read_source(tmp_path / "sum.LARK").compile(byte_vocabulary()).save(tmp_path / "sum.grammar")
    grammar = Grammar.load(tmp_path / "sum.grammar", byte_vocabulary())
    assert grammar.spec == Lark(ARITHMETIC)
    assert grammar.accepts("width + 1")
    assert not grammar.accepts("width + 1", Terms(ban=["id"]))
