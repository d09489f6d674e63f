"""Attributes and the children of `xs:all` in any order, against libxml2's validator."""

from itertools import permutations, product
from random import Random

import pytest
from lxml import etree

from edge_automata import GrammarError, Terms, Xml, compile_grammar
from tests.automata.frontends.xml.test_xml import check, compiled, schema_of
from tests.automata.terms.walks import answers
from tests.families import family_vocabulary

KINDS = ["attributes", "children"]


def make_type(kind, names, required=(), value="xs:boolean"):
    if kind == "attributes":
        uses = {name: "required" if name in required else "optional" for name in names}
        return "".join(f'<xs:attribute name="{n}" type="{value}" use="{uses[n]}"/>' for n in names)
    children = (
        f'<xs:element name="{n}" type="{value}" minOccurs="{int(n in required)}"/>' for n in names
    )
    return f"<xs:all>{''.join(children)}</xs:all>"


def make_schema(*args, **options):
    content = make_type(*args, **options)
    return schema_of(
        f'<xs:element name="r"><xs:complexType>{content}</xs:complexType></xs:element>'
    )


def write(kind, names, value="1"):
    if kind == "attributes":
        return "<r{}/>".format("".join(f' {name}="{value}"' for name in names))
    return "<r>{}</r>".format("".join(f"<{name}>{value}</{name}>" for name in names))


def is_valid(schema, text):
    try:
        return etree.XMLSchema(etree.fromstring(schema)).validate(etree.fromstring(text))
    except etree.XMLSyntaxError:  # an attribute is repeated
        return False


def number_names(count):
    return [f"k{n}" for n in range(count)]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("required", [[], ["ab"], ["a", "c"]])
@pytest.mark.parametrize("extra", [0, 2])
def test_every_short_sequence_is_judged_as_libxml2_does(kind, required, extra):
    names = ["a", "ab", "c", *number_names(extra)]
    schema = make_schema(kind, names, required)
    grammar = compiled(schema)
    for length in range(5):
        for order in product(names[:4], repeat=length):
            text = write(kind, order)
            assert grammar.accepts(text) == is_valid(schema, text), text


@pytest.mark.parametrize("kind", KINDS)
def test_the_largest_type_has_any_order(kind):
    names, rng = number_names(1000), Random(0)
    required = names[::100]
    grammar = compiled(make_schema(kind, names, required))
    order = [*required, *names[1::50]]
    rng.shuffle(order)
    assert grammar.accepts(write(kind, order))
    assert not grammar.accepts(write(kind, [*order, "k1"]))
    assert not grammar.accepts(write(kind, [name for name in order if name != "k100"]))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("count", [3, 7])
@pytest.mark.parametrize("required", [[], ["k0", "k2"]])
@pytest.mark.parametrize("terms", [Terms(), Terms(ban=["k", "a"]), Terms(require=["hi"])])
def test_a_walk_meets_no_dead_end_and_can_always_be_finished(kind, count, required, terms):
    schema = make_schema(kind, number_names(count), required, "xs:string")
    vocabulary = family_vocabulary("small_bytes")
    grammar = compile_grammar(Xml(schema), vocabulary)
    assert grammar.accepts(write(kind, reversed(number_names(count)), "hi"), terms)
    for text in answers(grammar, terms, vocabulary, '<k "', count=12):
        assert is_valid(schema, text), text
        assert not terms.require or "hi" in text.lower()


@pytest.mark.parametrize("kind", KINDS)
def test_a_required_phrase_keeps_a_long_list_in_declared_order(kind):
    terms = Terms(require=["hi"])
    for count in (8, 9):
        grammar = compiled(make_schema(kind, number_names(count), value="xs:string"))
        assert grammar.accepts(write(kind, ["k0", "k1"], "hi"), terms)
        assert grammar.accepts(write(kind, ["k1", "k0"], "hi"), terms) == (count == 8)


@pytest.mark.parametrize(("count", "phrases"), [(8, ["hi"]), (6, ["hi", "there"])])
def test_many_types_still_compile_under_required_phrases(count, phrases):
    content = make_type("attributes", number_names(count), value="xs:string")
    children = "".join(
        f'<xs:element name="e{n}"><xs:complexType>{content}</xs:complexType></xs:element>'
        for n in range(100)
    )
    root = f"<xs:complexType><xs:choice>{children}</xs:choice></xs:complexType>"
    grammar = compiled(schema_of(f'<xs:element name="r">{root}</xs:element>'))
    assert grammar.accepts('<r><e0 k1="hi" k0="there"/></r>', Terms(require=phrases))


@pytest.mark.parametrize("kind", KINDS)
def test_items_that_are_all_required_keep_their_declared_order(kind):
    grammar = compiled(make_schema(kind, "abc", "abc"))
    accepted = [order for order in permutations("abc") if grammar.accepts(write(kind, order))]
    assert accepted == [("a", "b", "c")]


@pytest.mark.parametrize("extra", [0, 4])
def test_namespaces_mixed_text_recursion_and_an_optional_group(extra):
    others = "".join(f'<xs:element name="{name}" minOccurs="0"/>' for name in number_names(extra))
    body = f"""<xs:element name="r"><xs:complexType mixed="true"><xs:all minOccurs="0">
        <xs:element name="a" type="xs:boolean"/><xs:element ref="n:r" minOccurs="0"/>
        <xs:element name="never" minOccurs="0" maxOccurs="0"/>{others}
      </xs:all></xs:complexType></xs:element>"""
    contents = ["x", 'x<r/>y<a xmlns="">1</a>z', "<r/>", '<never xmlns=""/><a xmlns="">1</a>']
    texts = [f'<r xmlns="urn:a">{content}</r>' for content in contents]
    check(schema_of(body, 'targetNamespace="urn:a" xmlns:n="urn:a"'), texts[:2], texts[2:])


@pytest.mark.parametrize("extra", [1, 6])
def test_a_required_child_that_must_contain_itself_leaves_nothing(extra):
    schema = make_schema("children", ["a", *number_names(extra)], ["a"])
    with pytest.raises(GrammarError, match="matches nothing"):
        compiled(schema.replace("<xs:all>", '<xs:all><xs:element ref="r"/>'))
