import pytest

from edge_automata.errors import GrammarError
from edge_automata.frontends.regex import lower_regex, parse
from edge_automata.fsm.conversion import build_minimal_dfa
from edge_automata.limits import LIMITS


@pytest.mark.parametrize(
    ("pattern", "column", "cause"),
    [
        (r"(a)\1", 4, "back-reference"),
        (r"(?<x>a)\k<x>", 8, "back-reference"),
        (r"(?P<x>a)(?P=x)", 9, "back-reference"),
        (r"🦊\G", 2, "not a valid escape"),
        (r"[\h]", 2, "not a valid escape"),
        (r"[\B]", 2, "not a valid escape"),
        (r"\Qa\E", 1, "not a valid escape"),
        (r"\pQ", 1, "property"),
        (r"\N{NO SUCH NAME}", 1, "Unicode name"),
        (r"\x{110000}", 1, "not a valid escape"),
        (r"\u12", 1, "not a valid escape"),
        (r"\u{110000}", 1, "10FFFF"),
        (r"a\p{Greeks}", 2, "not a known Unicode property"),
        ("a\\", 2, "backslash"),
        ("(?#re)[a[:digit:]]", 9, "POSIX"),
        ("[:alpha:]", 1, "POSIX"),
        ("(?u)[a~~b]", 7, "not supported"),
        (r"(?u)\<a", 5, "disagree"),
        ("(?u)" + "[" * 200, 106, "nest"),
        ("a(?#b", 2, "never closed"),
        ("[az-b]", 3, "backwards"),
        ("a[b", 2, "never closed"),
        ("[a-", 1, "never closed"),
        ("a(b(c)", 2, "never closed"),
        ("a)", 2, "closes no group"),
        ("*a", 1, "nothing to repeat"),
        ("a++", 3, "nothing to repeat"),
        ("a{2}{3}", 5, "nothing to repeat"),
        ("^*", 2, "nothing to repeat"),
        ("(?=a)?", 6, "nothing to repeat"),
        ("a{3,2}", 2, "above its maximum"),
        ("a{1000000001}", 2, "1,000,000,000"),
        ("(?>a)", 1, "not supported"),
        ("(?L)a", 1, "not supported"),
        ("a(?i)*", 6, "nothing to repeat"),
        ("(?i-i:a)", 1, "both on and off"),
    ],
)
def test_refusal_names_column_and_cause(pattern, column, cause):
    with pytest.raises(GrammarError, match=cause) as refusal:
        parse(pattern, search=True)
    assert refusal.value.place == f"column {column}"


def test_a_pattern_of_several_lines_has_errors_by_line():
    with pytest.raises(GrammarError, match="line 2, column 3"):
        lower_regex("(?x)\n  (a")


def test_a_count_too_long_for_int():
    with pytest.raises(GrammarError, match="minimum"):
        parse(f"a{{{'9' * 10_000}}}", search=False)


@pytest.mark.parametrize(
    ("opening", "closing"), [("(", ")"), ("(b|a", ")?"), ("(?=", ")"), ("(?<!b", ")"), ("(^|", ")")]
)
@pytest.mark.parametrize("search", [False, True])
def test_nesting(opening, closing, search):
    def nested(depth):
        return f"{opening * depth}a{closing * depth}a?"

    assert build_minimal_dfa(parse(nested(LIMITS.nesting), search=search)).matches("a")
    with pytest.raises(GrammarError, match="nest") as refusal:
        parse(nested(10_000), search=search)
    assert refusal.value.place == f"column {len(opening) * LIMITS.nesting + 1}"


@pytest.mark.parametrize("pattern", [r"(?:\b.){1000000000}", "(?:){1000000000}a\\b"])
def test_assertions_that_take_too_much_work(pattern):
    with pytest.raises(GrammarError, match="steps"):
        parse(pattern, search=False)


def test_too_many_ranges():
    with pytest.raises(GrammarError, match="ranges"):
        parse(r"\p{L}" * 100_000, search=False)
