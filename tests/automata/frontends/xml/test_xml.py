"""Against libxml2's validator, in both directions."""

import random
import runpy
from pathlib import Path
from xml.sax.saxutils import quoteattr

import pytest
import yaml
from lxml import etree

from edge_automata import GrammarError, Terms, Xml, compile_grammar
from edge_automata.frontends.xml.pattern import parse_pattern
from tests.automata.frontends.json_schema.harness import byte_vocabulary
from tests.automata.masks import allowed
from tests.families import family_vocabulary

CASES = yaml.safe_load((Path(__file__).parent / "cases.yaml").read_text(encoding="utf-8"))
WALKS = 8


def schema_of(body, top=""):
    return f'<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema" {top}>\n{body}\n</xs:schema>'


def compiled(schema, root=None):
    return compile_grammar(Xml(schema, root), byte_vocabulary(), precompute=False)


def walk(grammar, rng):
    """A random answer. It leans to markup, so that it ends and meets the escapes."""
    vocabulary, matcher, text = byte_vocabulary(), grammar.matcher(), b""
    while not matcher.is_accepting:
        tokens = sorted(allowed(matcher, vocabulary))
        marks = [token for token in tokens if vocabulary.token_bytes[token] in b'<>/"&] .']
        token = rng.choice(marks if marks and rng.random() < 0.3 else tokens)
        assert matcher.advance(token)
        text += vocabulary.token_bytes[token]
    return text


def check(schema, accept, refuse):
    grammar, oracle = compiled(schema), etree.XMLSchema(etree.fromstring(schema))
    for text in [*accept, *refuse]:
        assert oracle.validate(etree.fromstring(text)) == (text in accept), text
        assert grammar.accepts(text) == (text in accept), text
    rng = random.Random(0)
    for _ in range(WALKS):
        text = walk(grammar, rng)
        assert oracle.validate(etree.fromstring(text)), (text, oracle.error_log)


@pytest.mark.parametrize("in_attribute", [False, True])
@pytest.mark.parametrize("case", CASES["simple"], ids=lambda case: case["type"])
def test_simple_types(case, in_attribute):
    facets = "".join(
        f"<xs:{name} value={quoteattr(str(value))}/>"
        for name, values in case.get("facets", {}).items()
        for value in (values if isinstance(values, list) else [values])
    )
    kind = f'<xs:simpleType><xs:restriction base="xs:{case["type"]}">{facets}'
    kind += "</xs:restriction></xs:simpleType>"
    if in_attribute:
        kind = f'<xs:attribute name="a" use="required">{kind}</xs:attribute>'
        kind = f"<xs:complexType>{kind}</xs:complexType>"

    def written(value):
        element = etree.Element("v", {"a": value} if in_attribute else {})
        element.text = None if in_attribute else value
        return etree.tostring(element, encoding="unicode")

    accept, refuse = (list(map(written, case.get(key, []))) for key in ("accept", "refuse"))
    check(schema_of(f'<xs:element name="v">{kind}</xs:element>'), accept, refuse)


@pytest.mark.parametrize("base", ["int", "unsignedByte", "unsignedLong"])
def test_a_pattern_gives_no_sign_to_an_unsigned_type(base):
    """libxml2 is no oracle here: its older releases refuse the sign, and its newer ones do not."""
    kind = f'<xs:restriction base="xs:{base}"><xs:pattern value=".{{3}}"/></xs:restriction>'
    element = f'<xs:element name="v"><xs:simpleType>{kind}</xs:simpleType></xs:element>'
    grammar = compiled(schema_of(element))
    assert grammar.accepts("<v>097</v>")
    assert grammar.accepts("<v>+97</v>") == (base == "int")


@pytest.mark.parametrize("name", CASES["complex"])
def test_complex_types(name):
    case = CASES["complex"][name]
    check(schema_of(case["schema"], case.get("top", "")), case["accept"], case["refuse"])


@pytest.mark.parametrize("text", ["]]>", "&", "<", "&nbsp;", "&#0;", "\x0b", "\ufffe"])
def test_what_xml_forbids_is_never_written(text):
    with pytest.raises(etree.XMLSyntaxError):
        etree.fromstring(f"<a>{text}</a>")
    assert not compiled(schema_of('<xs:element name="a"/>')).accepts(f"<a>{text}</a>")


def test_an_undeclared_element_is_well_formed_and_may_be_named_by_a_common_word():
    wildcard = '<xs:sequence><xs:any processContents="skip"/></xs:sequence>'
    schema = schema_of(
        f'<xs:element name="r"><xs:complexType>{wildcard}</xs:complexType></xs:element>'
    )
    grammar = compile_grammar(Xml(schema), family_vocabulary("smollm2"), precompute=False)
    assert grammar.accepts("<r><weather>dry<wind>low</wind></weather></r>")
    assert not grammar.accepts("<r><weather>dry</wind></r>")
    assert not grammar.accepts('<r><weather a="" a=""/></r>')
    assert compiled(schema).accepts('<r><b c="d">x</b></r>', Terms(require=["x"], ban=["b"]))


def test_the_root_is_the_outermost_element_unless_one_is_named():
    schema = schema_of(CASES["complex"]["recursion"]["schema"] + '<xs:element name="note"/>')
    texts = ["<title>a</title>", "<part><title>a</title></part>", "<note/>"]
    assert list(map(compiled(schema).accepts, texts)) == [False, True, True]
    assert list(map(compiled(schema, "title").accepts, texts)) == [True, False, False]
    with pytest.raises(GrammarError, match="use one of 'title', 'part', 'note'"):
        compiled(schema, "Title")


@pytest.mark.parametrize(("body", "cause"), CASES["refusals"].items())
def test_refusals_name_line_and_cause(body, cause):
    with pytest.raises(GrammarError) as caught:
        compiled(schema_of(body))
    assert caught.value.place.startswith("line 2")
    assert cause in str(caught.value)


def test_a_pattern_has_the_limit_on_ranges_of_any_other():
    with pytest.raises(GrammarError, match=r"^column \d+: the pattern has over"):
        parse_pattern(r"\w" * 10_000)


def test_an_entity_is_refused_unread(tmp_path):
    (tmp_path / "part.xml").write_text("<unclosed>")
    doctype = f'\n<!DOCTYPE s [<!ENTITY part SYSTEM "{(tmp_path / "part.xml").as_uri()}">]>'
    with pytest.raises(GrammarError, match="line 2: a DOCTYPE is not supported"):
        compiled(doctype + schema_of("&part;"))


@pytest.mark.parametrize(
    ("first", "link", "count"),
    [
        (
            '<xs:group name="n0"><xs:sequence/></xs:group>',
            '<xs:group name="NEW"><xs:choice><xs:group ref="OLD"/><xs:group ref="OLD"/></xs:choice>'
            "</xs:group>",
            40,
        ),
        (
            '<xs:attributeGroup name="n0"/>',
            '<xs:attributeGroup name="NEW"><xs:attributeGroup ref="OLD"/>'
            '<xs:attributeGroup ref="OLD"/></xs:attributeGroup>',
            40,
        ),
        (
            '<xs:simpleType name="n0"><xs:restriction base="xs:int"/></xs:simpleType>',
            '<xs:simpleType name="NEW"><xs:restriction base="OLD"/></xs:simpleType>',
            2000,
        ),
        (
            '<xs:complexType name="n0"/>',
            '<xs:complexType name="NEW"><xs:complexContent><xs:extension base="OLD"><xs:sequence>'
            '<xs:element name="NEW"/></xs:sequence></xs:extension></xs:complexContent>'
            "</xs:complexType>",
            400,
        ),
    ],
    ids=["groups", "attribute groups", "simple types", "complex types"],
)
def test_definitions_that_pile_up_are_refused(first, link, count):
    links = (link.replace("NEW", f"n{n + 1}").replace("OLD", f"n{n}") for n in range(count))
    with pytest.raises(GrammarError, match=r"line 2: .* too large"):
        compiled(schema_of(first + "".join(links)))


@pytest.mark.parametrize("start", ["\ufeff", "\n  ", ""])
def test_the_text_counts_and_not_its_declaration(start):
    declaration = '<?xml version="1.0" encoding="ISO-8859-1"?>'
    assert compiled(start + declaration + schema_of('<xs:element name="é"/>')).accepts("<é/>")


def test_the_example_prints_a_valid_document(bundle, capsys):
    example = runpy.run_path(str(Path(__file__).parents[4] / "examples" / "xml_alarm.py"))
    example["main"](str(bundle))
    etree.XMLSchema(file=example["SCHEMA"]).assertValid(etree.fromstring(capsys.readouterr().out))
