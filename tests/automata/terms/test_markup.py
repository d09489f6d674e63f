"""Terms on grammars that mix fixed text or markup with generated text."""

import json
import re

import pytest
from lxml import etree

from edge_automata import GrammarError, Template, Terms, Tools, Xml, compile_grammar
from tests.automata.terms.walks import answers

NOTE = """<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema">
  <xs:element name="note"><xs:complexType>
    <xs:sequence><xs:element name="to" type="xs:string" maxOccurs="2"/></xs:sequence>
    <xs:attribute name="tone" type="xs:string"/>
  </xs:complexType></xs:element>
</xs:schema>"""


def tool(name, **fields):
    parameters = {"type": "object", "properties": fields, "required": list(fields)}
    return {"name": name, "parameters": parameters}


def test_tools_share_a_list_and_keep_their_names(vocabulary):
    who, room = ({"type": "string", "x-edge-list": name} for name in ("contacts", "rooms"))
    tools = [tool("call", who=who), tool("tell", who=who, text={"type": "string"})]
    grammar = compile_grammar(Tools([*tools, tool("heat", room=room)]), vocabulary)
    terms = Terms(lists={"contacts": ["Al", "Bo", "Ella"], "rooms": []}, ban=["ll", "name"])
    calls = [*map(json.loads, answers(grammar, terms, vocabulary))]
    assert {call["name"] for call in calls} == {"call", "tell"}
    assert {call["arguments"]["who"] for call in calls} == {"Al", "Bo"}


def test_a_template_is_judged_by_its_slots(vocabulary):
    spec = Template("Note: {note}\nData: {data}", {"data": {"type": "string"}})
    terms = Terms(ban=["no", "ta"], require=["on"])
    for text in answers(compile_grammar(spec, vocabulary), terms, vocabulary, "notaNOTA\\u06e\n"):
        note, data = re.fullmatch("(?s)Note: (.*?)\nData: (.*)", text).groups()
        slots = f"{note}\n{json.loads(data)}".casefold()
        assert "on" in slots
        assert not re.search("no|ta", slots)


def test_xml_is_judged_by_what_a_parser_reads(vocabulary):
    grammar = compile_grammar(Xml(NOTE), vocabulary)
    terms = Terms(ban=["to", "a&", "\n<", "amp"], require=['"e'])
    for text in answers(grammar, terms, vocabulary, 'toa&mp;l#10<>" e\n'):
        note = etree.fromstring(text)
        values = "|".join([*note.attrib.values(), *(to.text or "" for to in note)]).casefold()
        assert '"e' in values
        assert not re.search("to|a&|\n<|amp", values)
    assert grammar.accepts('<note tone="&quot;e"><to>b&amp;&#13;</to></note>', terms)
    assert not grammar.accepts('<note tone="&quot;e&#10;&lt;"><to>b</to></note>', terms)


def test_a_namespace_is_no_text(vocabulary):
    spec = Xml(
        NOTE.replace(">", ' targetNamespace="urn:alarm" attributeFormDefault="qualified">', 1)
    )
    grammar = compile_grammar(spec, vocabulary)
    text = '<note xmlns="urn:alarm" xmlns:t="urn:alarm" t:tone="{}"><to xmlns="">{}</to></note>'
    for tone, to in [("", ""), ("alarm", ""), ("", "alarm")]:
        answer = text.format(tone, to)
        assert grammar.accepts(answer, Terms(require=["alarm"])) == bool(tone + to)
        assert grammar.accepts(answer, Terms(ban=["alarm", "tone", "note"])) != bool(tone + to)


def test_no_number_of_a_template_is_text(vocabulary):
    grammar = compile_grammar(Template("{a:int} {b:number} {c}"), vocabulary)
    assert grammar.accepts("1 1 x", Terms(ban=["1"]))
    assert not grammar.accepts("1 1 x", Terms(require=["1"]))


@pytest.mark.parametrize(
    ("choice", "answer"), [("stop", '{"name": "stop", "arguments": {}}'), ("none", "Hello")]
)
def test_the_list_of_a_tool_that_is_not_chosen_may_be_given(vocabulary, choice, answer):
    calling = tool("call", who={"anyOf": [{"type": "string", "x-edge-list": "contacts"}]})
    tools = Tools([calling, tool("stop")], choice)
    for spec in (tools, Template("{action}", {"action": tools})):
        grammar = compile_grammar(spec, vocabulary)
        assert grammar.accepts(answer, Terms({"contacts": ["Al"]}))
        with pytest.raises(GrammarError, match="no x-edge-list named 'contact'"):
            grammar.matcher(Terms({"contact": ["Al"]}))
