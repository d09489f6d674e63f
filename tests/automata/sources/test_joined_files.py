"""Files that `cat a b` or `copy a+b` made from files that Windows saved."""

import pytest

from edge_automata import Choice, Gbnf, GrammarError, JsonSchema, Template
from edge_automata.sources import read_lines, read_source


@pytest.mark.parametrize("end", ["", "\n", "\r\n", "\r\n\x1a", "\x1a"])
def test_the_marks_of_joined_files_are_part_of_no_value(write, end):
    path = write("a.choices", f"\ufeffred\nblue{end}\ufeff\ufeffcafé{end}")
    assert read_source(path).spec == Choice(["red", "blue", "café"])
    assert read_lines(path) == ["red", "blue", "café"]


@pytest.mark.parametrize(
    ("name", "text", "spec"),
    [
        ("a.gbnf", '\ufeffroot ::= a\n\ufeffa ::= "b"\n\x1a', Gbnf('root ::= a\na ::= "b"\n')),
        ("a.template", "\ufeffA: {a}\n\ufeffB: {b}\x1a", Template("A: {a}\nB: {b}")),
        ("a.yaml", "\ufefftitle: a\n\ufeffconst: 1\n", JsonSchema({"title": "a", "const": 1})),
        ("a.json", '{"const": "a\ufeffb"}', JsonSchema({"const": "a\ufeffb"})),
    ],
)
def test_other_kinds(write, name, text, spec):
    assert read_source(write(name, text)).spec == spec


def test_two_joined_patterns_are_not_one(write):
    with pytest.raises(GrammarError, match="holds one pattern"):
        read_source(write("a.regex", "\ufeffa+\ufeffb+"))
