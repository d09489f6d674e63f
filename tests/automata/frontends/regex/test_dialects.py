"""Classes in a `Regex` and in a Pydantic pattern, against Python's `re` and Pydantic's engine."""

import itertools
import random
import re
import unicodedata

import pytest
from pydantic_core import SchemaValidator

from edge_automata import GrammarError, JsonSchema, Regex, Template, compile_grammar
from edge_automata.frontends.regex import Dialect, parse
from edge_automata.fsm.conversion import build_minimal_dfa
from tests.automata.frontends.json_schema.harness import byte_vocabulary
from tests.automata.frontends.regex.test_matching import random_pattern

CLASSES = [r"\w", r"\W", r"\d", r"\D", r"\s", r"\S", r"[^\w]", r"[^\W\d]", r"[^\D]", r"[^\s\d]"]
CLASSES += ["(?i:[a-z])", "(?i:[^a-z])", r"(?i:\w)", r"(?i:\W)", "(?i:[ᲀ-\uffff])", "(?i:[^À-ԯ])"]


def characters(pattern, dialect):
    ranges = parse(pattern, search=False, dialect=dialect).ranges
    return "".join(chr(point) for low, high in ranges for point in range(low, high + 1))


def compiled(spec):
    return compile_grammar(spec, byte_vocabulary(), precompute=False)


@pytest.mark.parametrize("pattern", CLASSES)
def test_every_character_of_a_class_matches_in_python(pattern):
    assert re.sub(f"{pattern}+", "", characters(pattern, Dialect.PYTHON)) == ""
    assert re.sub(f"(?a){pattern}+", "", characters(f"(?a){pattern}", Dialect.PYTHON)) == ""


@pytest.mark.parametrize("pattern", [*CLASSES, r"\p{L}", r"\P{L}", r"(?i:\P{Lu})"])
def test_every_character_of_a_class_matches_in_pydantic(pattern):
    validator = SchemaValidator({"type": "str", "pattern": f"^{pattern}*$"})
    assert validator.isinstance_python(characters(pattern, Dialect.RUST))


@pytest.mark.parametrize("pattern", [r"\w", r"\W", r"\D", r"\s", r"\S"])
def test_no_old_character_is_lost(pattern):
    old = (char for char in map(chr, range(0xD800)) if unicodedata.ucd_3_2_0.category(char) != "Cn")
    assert set(re.findall(pattern, "".join(old))) <= set(characters(pattern, Dialect.PYTHON))


def test_random_patterns_admit_only_what_python_matches():
    rng, admitted = random.Random(0), 0
    texts = ["".join(t) for n in range(4) for t in itertools.product("aö \r\n", repeat=n)]
    for pattern in (random_pattern(rng, 3) for _ in range(250)):
        try:
            oracle = re.compile(pattern)
        except re.error:  # a lookbehind of varying length
            continue
        matching = list(
            filter(build_minimal_dfa(parse(f"(?#re){pattern}", search=False)).matches, texts)
        )
        assert list(filter(oracle.fullmatch, matching)) == matching, pattern
        admitted += len(matching)
    assert admitted > 200


@pytest.mark.parametrize(
    ("spec", "accept", "reject"),
    [
        (Regex(r"\w{1,64}"), ["Malmö", "Łódź", "北京"], ["New York", "ö" * 65]),
        (Regex(r"(?a)\w+"), ["Oslo"], ["Malmö"]),
        (Regex(r"\d\D"), ["1a"], ["٣a", "1٣"]),
        (Regex(r"(?!.*\bMalm\b).*"), ["Malmö"], ["Malm ö"]),
        (Regex(r"(?s)(?!a$).*"), ["ab"], ["a", "a\n"]),
        (Template(r"To {city:/\w+/}."), ["To Malmö."], ["To Malmö!."]),
        (JsonSchema({"pattern": r"^\w+$"}), ['"Oslo"'], ['"Malmö"']),
        (JsonSchema({"pattern": r"(?u)^\w+$", "maxLength": 5}), ['"Malmö"'], ['"Malmöö"']),
    ],
)
def test_each_spec_has_its_dialect(spec, accept, reject):
    assert list(filter(compiled(spec).accepts, accept + reject)) == accept


def test_a_word_slot_may_not_run_into_a_letter_of_any_script():
    with pytest.raises(GrammarError, match="can also match"):
        compiled(Template(r"{word:/\w+/}ö{rest}"))


PYTHON_FORMS = [r"\Aa\Z", "a{,2}b{,}", "a(?#x)+", "(?x) a + \\  [ #] # b\n b?", "a(?x: b ) (?-x: )"]
PYTHON_FORMS += [r"\141\040?\N{LATIN SMALL LETTER B}", r"\U00000061\a?", "[]a]+", "[^]a]", "[^][]"]
PYTHON_FORMS += [r"(?a:\w)\w", r"(?a)\w(?u:\w)", "(?x)a{1, 2}|b", "[a&&b]", "[a-]", "[--a]"]
RUST_FORMS = ["a(?i)b|a", "(a(?i)a)a", "(?i)a(?-i)a", "(?U)a+", r"(?-u:\w)\w", "(?x)[a #]\n b] b"]
RUST_FORMS += [
    "a{ 1, 2 }",
    r"\x{61}\U{62}",
    r"\pL\PL",
    r"\p{Han}",
    r"\p{Is_LATIN}",
    r"\p{sc:Hani}",
]
RUST_FORMS += [
    r"\p{lowercase letter}",
    "[a-z--b]",
    r"[\w&&[^a]]",
    "[^a[b#]]",
    "[]a]",
    "[-a]",
    "[a-]",
]
RUST_FORMS += [
    r"[\w--a&&[ab]]",
    "(?i)[[:^lower:]]",
    r".\b{start}.",
    r".\b{end}.?",
    r".\b{end-half}.",
]
POSIX = "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit"
TEXTS = ["".join(t) for n in range(4) for t in itertools.product("aAb #]-北", repeat=n)]


def matching(pattern):
    return list(filter(build_minimal_dfa(parse(pattern, search=False)).matches, TEXTS))


@pytest.mark.filterwarnings("ignore:Possible")
@pytest.mark.parametrize("pattern", PYTHON_FORMS)
def test_the_forms_of_python(pattern):
    assert matching(f"(?#re){pattern}") == list(filter(re.compile(pattern).fullmatch, TEXTS))


@pytest.mark.parametrize("pattern", RUST_FORMS)
def test_the_forms_of_rust(pattern):
    validator = SchemaValidator({"type": "str", "pattern": f"^(?:{pattern})$"})
    assert matching(f"(?u){pattern}") == list(filter(validator.isinstance_python, TEXTS))


@pytest.mark.parametrize("name", POSIX.split())
def test_posix_classes(name):
    validator = SchemaValidator({"type": "str", "pattern": f"[[:{name}:]]"})
    expected = "".join(filter(validator.isinstance_python, map(chr, range(0x100))))
    assert characters(f"[[:{name}:]]", Dialect.ECMA) == expected


@pytest.mark.parametrize(
    ("pattern", "same"),
    [
        (r"\A(?i)a{,2}(?#x)\Z", "[aA]?[aA]?"),
        (r"[^]a]\p{Han}", r"[^\]a]北"),
        ("[a-z&&[^b]][a-z--[a]]", "ab"),
        (r"[\p{L}--\p{Lu}]", "[ab北]"),
        (r"[\p{Latin}&&\p{Ll}][\w--A][a-z#&&\W]", "[ab][ab]#"),
        ("[[:alpha:]&&[:^upper:]][[:alpha:]--a][[a-z]--[a]]", "[ab][Ab]b"),
        (r"[\w--][#--]", "[-aAb][-#]"),
        ("[a&&b][a[b][^]", "[ab][ab]."),  # valid in ECMA-262, so it keeps that meaning
    ],
)
def test_a_schema_takes_what_ecma_262_forbids(pattern, same):
    assert matching(pattern) == matching(same)


@pytest.mark.parametrize("pattern", ["[[:digits:]]+", "[a[:Alpha:]]"])
def test_a_misspelt_posix_class_is_refused(pattern):
    with pytest.raises(GrammarError, match="is no POSIX class; use one of alnum"):
        compiled(Regex(pattern))
