"""What patterns match, against regress, an independent implementation of ECMA-262."""

import itertools
import random
import sys

import pytest
import regress

from edge_automata import ir
from edge_automata.frontends.regex import parse
from edge_automata.fsm.conversion import build_minimal_dfa

CHARACTERS = ["a", "b", "A", " ", r"\n", ".", "[ab]", "[^a]", r"\w", r"\W", r"\s"]
ASSERTIONS = ["^", "$", r"\b", r"\B"]
GROUPS = ["(", "(?:", "(?i:", "(?m:", "(?s:", "(?-i:"]
LOOKS = ["(?=", "(?!", "(?<=", "(?<!"]
QUANTIFIERS = ["*", "+", "?", "{2}", "{0,2}", "{1,3}", "{2,}", "*?", "??", "{0}"]
SHORT_TEXTS = ["".join(t) for n in range(4) for t in itertools.product("abA \n", repeat=n)]


def random_pattern(rng, depth, in_loop=False):
    def inner(in_loop=in_loop):
        return random_pattern(rng, depth - 1, in_loop)

    kind = rng.choice(["atom", "row", "row", "union", "group", "loop", "look"]) if depth else "atom"
    if kind == "atom":
        return rng.choice(CHARACTERS + ASSERTIONS + [""])
    if kind == "row":
        return "".join(inner() for _ in range(rng.randint(2, 3)))
    if kind == "union":
        return f"{inner()}|{inner()}"
    if kind == "loop":
        # regress runs out of memory on a loop, within a loop, whose body may match nothing.
        body = f"{rng.choice(CHARACTERS)}(?:{inner()})" if in_loop else inner(in_loop=True)
        return f"(?:{body}){rng.choice(QUANTIFIERS)}"
    return f"{rng.choice(GROUPS if kind == 'group' else LOOKS)}{inner()})"


def regress_regex(source):
    try:
        return regress.Regex(source, "u")
    except regress.RegressError:
        if sys.version_info < (3, 11):
            pytest.skip("no release of regress for Python 3.10 knows modifiers, as in (?i:a)")
        raise


def assert_agrees(pattern, texts, oracle_pattern=None):
    for search in (False, True):
        dfa = build_minimal_dfa(parse(pattern, search=search))
        source = oracle_pattern or pattern
        oracle = regress_regex(source if search else f"^(?:{source})$")
        for text in texts:
            assert dfa.matches(text) == (oracle.find(text) is not None), (pattern, search, text)


@pytest.mark.parametrize("seed", range(4))
def test_random_patterns(seed):
    rng = random.Random(seed)
    for _ in range(250):
        longer = ["".join(rng.choices("ab ", k=rng.randint(4, 8))) for _ in range(20)]
        assert_agrees(random_pattern(rng, 4), SHORT_TEXTS + longer)


@pytest.mark.parametrize(
    "pattern",
    [
        *[r"\d", r"\D", r"\s", r"\S", r"\w", r"\W", ".", "(?s:.)", "[^]", "[]", r"[^\S\n]"],
        *[r"\0", r"\cj", r"\x41", r"\u00e9", r"\u{1F98A}", r"\u{000041}", r"\ud83e\udd8a"],
        *[r"\ud83e", r"[\ud800-\udfff]", r"[\u0000-\uffff]", r"[\b]", r"[\t-\r]", r"\v|\f"],
        *[
            "[-a]",
            "[a-]",
            "[+--]",
            "[--0]",
            "[a-c-e]",
            "[[]",
            "[^^]",
            "[:a-z]",
            "[🦉-🦊]",
            "[a&&b]",
        ],
        *["(?i:k)", "(?i:ß)", "(?i:σ)", "(?i:i)", "(?i:[j-t])", "(?i:[^k])", "(?i:ǅ)", "(?i:𐐀)"],
        *[r"(?i:\w)", r"(?i:\W)", r"(?i:\b.)", r"(?i:\p{Lu})", r"(?i:\P{Lu})"],
        *[r"(?i:[^\p{Ll}])", r"[\p{Nd}a]", r"[^\P{L}a]", "(?m:$).", "(?m:$)[^](?m:^)"],
    ],
)
def test_single_characters(pattern):
    others = "ſKẞßΣςσİıǄǅǆ𐐀𐐨🦉🦊٣\u1680\u180e\u2003\u2028\u2029\u202f\u3000\ufeff\ud7ff\U0010ffff"
    assert_agrees(pattern, [*map(chr, range(0x100)), *others])


@pytest.mark.parametrize(
    ("pattern", "strict"),
    [
        (r"\-\_\@\ \é\<", "-_@ é<"),
        (r"a{|b}|c]|{x}|d{1", r"a\{|b\}|c\]|\{x\}|d\{1"),
        (r"[\w-.]", r"[\w\-.]"),
        (r"[.-\d]", r"[.\-\d]"),
        (r"(?P<year>a)(?<b_2>b)", "ab"),
        (r"(?i)ab|c", "(?i:ab|c)"),
        (r"(?is)a.", "(?is:a.)"),
        (r"(?m)\Aa\z", "^a$"),
        ("a{2,99999999999999999999}", "a{2,}"),
    ],
)
def test_forms_on_which_dialects_agree(pattern, strict):
    texts = ["-_@ é<", "a{", "b}", "c]", "{x}", "d{1", "ab", "AB", "C", "A\n", "b\na", "aaa"]
    assert_agrees(pattern, [*texts, *"a-./5"], strict)


@pytest.mark.parametrize(
    ("pattern", "accept", "reject"),
    [
        (r"(?!.*\b(?:darn|heck)\b).*", ["", "check", "darning"], ["heck", "oh darn it"]),
        (r"(?:(?!--).)*", ["a-b-", "-"], ["--", "a--b"]),
        (r"(?=.*\d)(?=.*[a-z])\w{4,6}", ["ab12", "1____z"], ["abcd", "1234", "a1", "abc1234"]),
        (r"[a-z.]+(?<!\.exe)", ["a.ex", "exe"], ["a.exe"]),
        (r"a.(?<=a(?=bc).)c?", ["abc"], ["ab", "axc"]),
        # regress is no oracle for these two.
        (r"(?i:[^\W])", ["k", "K", "\u212a"], ["-"]),
        (r"(?:(?:b{0,2}){0,2}){2}", ["", "b" * 8], ["b" * 9]),
    ],
)
def test_whole_answers(pattern, accept, reject):
    dfa = build_minimal_dfa(parse(pattern, search=False))
    assert [text for text in accept + reject if dfa.matches(text)] == accept


@pytest.mark.parametrize("pattern", ["^[a-z]{1,1000000}$", "(^[a-z]{1,1000000}$)"])
@pytest.mark.parametrize("search", [False, True])
def test_anchored_patterns_stay_plain(pattern, search):
    assert parse(pattern, search=search) == ir.Repeat(ir.Chars(((97, 122),)), 1, 1_000_000)


def test_a_search_needs_no_upper_bound_at_its_edges():
    assert len(build_minimal_dfa(parse(" *[a-z]{2,1000000}", search=True)).finals) == 3


def test_a_search_does_not_track_which_branches_have_matched():
    words = [f"{letter}{letter}!" for letter in "abcdefghijklmnopqrstuvwxyz"]
    dfa = build_minimal_dfa(parse("|".join(["^0", *words]), search=True))
    assert [text for text in ["0.", "a qq! b", ".0", "qq"] if dfa.matches(text)] == [
        "0.",
        "a qq! b",
    ]
