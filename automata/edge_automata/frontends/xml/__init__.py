"""The front end for XML Schema 1.0.

`document` parses and checks a schema, `definitions` resolves its types, and `lowering` makes a rule
for each element. `wildcards` has the elements and attributes that are not declared.
"""

from edge_automata import ir
from edge_automata.frontends.specs import Xml
from edge_automata.frontends.xml.document import XsdDocument
from edge_automata.frontends.xml.lowering import ElementLowerer
from edge_automata.vocabulary import Vocabulary

__all__ = ["lower_xml"]


def lower_xml(spec: Xml, vocabulary: Vocabulary) -> ir.Rule:
    """Returns the root rule of an `Xml` spec. A `GrammarError` names the line in the schema."""
    return ElementLowerer(XsdDocument(spec.schema), vocabulary).lower_root(spec.root)
