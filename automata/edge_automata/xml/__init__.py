"""XML Schema 1.0: source text, to declarations and types, to IR."""

from edge_automata import ir
from edge_automata.specs import Xml
from edge_automata.xml.document import Document
from edge_automata.xml.elements import Elements

__all__ = ["lower_xml"]


def lower_xml(spec: Xml) -> ir.Rule:
    return Elements(Document(spec.schema)).root(spec.root)
