"""The shipped Unicode table, against regress and Python's own data."""

import json
import unicodedata
from importlib.resources import files

import pytest
import regress

from edge_automata.frontends.regex.unicode import add_other_cases, get_property_ranges
from edge_automata.ranges import SCALARS, merge

TABLE = json.loads(
    (files("edge_automata.frontends.regex") / "unicode.json").read_text(encoding="utf-8")
)


def holds(ranges, point):
    return any(low <= point <= high for low, high in ranges)


@pytest.mark.parametrize(
    ("name", "inside", "outside"),
    [
        ("L", "aЖ漢", "1 \u0301"),
        ("Letter", "é", "_"),
        ("gc=Lu", "É", "é"),
        ("General_Category=Decimal_Number", "7٣", "½"),
        ("digit", "7", "x"),
        ("LC", "aǅ", "漢"),
        ("Script=Greek", "α", "a\u0342"),
        ("scx=Grek", "α\u0342", "a"),
        ("Emoji_Presentation", "🦊", "☀1"),
        ("space", " \x85", "\ufeff"),
        ("Assigned", "a\ue000", "\uffff"),
        ("ASCII", "\x7f", "\x80"),
    ],
)
def test_properties(name, inside, outside):
    oracle = regress.Regex(f"\\p{{{name}}}", "u")
    for char in inside + outside:
        assert (
            holds(get_property_ranges(name), ord(char))
            == bool(oracle.find(char))
            == (char in inside)
        )


@pytest.mark.skipif(
    not regress.Regex(r"\p{Assigned}", "u").find("\U00010940"),
    reason="this release of regress predates Unicode 17, which moved some old characters",
)
@pytest.mark.parametrize("family", ["gc", "sc", "scx", "binary"])
def test_each_set_agrees_with_regress_at_its_edges(family):
    """On characters that Unicode 3.2 had, since regress may know another version than ours."""
    prefix = "" if family == "binary" else f"{family}="
    checked, differing = 0, []
    for names in TABLE[family]:
        name = prefix + names.split()[0]
        ranges = get_property_ranges(name)
        try:
            oracle = regress.Regex(f"\\p{{{name}}}", "u")
        except regress.RegressError:
            continue
        edges = [
            (p, low <= p <= high) for low, high in ranges for p in (low - 1, low, high, high + 1)
        ]
        for point, inside in edges:
            if holds(SCALARS, point) and unicodedata.ucd_3_2_0.category(chr(point)) != "Cn":
                checked += 1
                if bool(oracle.find(chr(point))) != inside:
                    differing.append((name, hex(point)))
    assert checked > 1000
    assert differing == []


def test_the_categories_cover_every_character():
    assert merge(span for name in "CLMNPSZ" for span in get_property_ranges(name)) == SCALARS


def test_simple_case_pairs_of_python_are_cases():
    for point in range(0x20000):
        char = chr(point)
        if len(folded := char.casefold()) == 1 and folded != char:
            assert holds(add_other_cases(((point, point),)), ord(folded)), hex(point)


@pytest.mark.parametrize("name", ["letters", "InGreek", "sc=L", "gc=ASCII", "Block=Arrows", "="])
def test_unknown_names(name):
    assert get_property_ranges(name) is None
