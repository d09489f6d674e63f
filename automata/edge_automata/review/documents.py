"""JSON and XML examples in the layout of answers, so that each is judged by what it says."""

import json
import re
from contextlib import suppress

from lxml import etree

from edge_automata.errors import GrammarError
from edge_automata.specs import JsonSchema, Spec, Xml
from edge_automata.xml.document import parse_xml

_JSON_PART = re.compile(r'("(?:[^"\\]+|\\.)*")|([,:])|\s+')


def laid_out(text: str, spec: Spec) -> str | None:
    """None unless `text` is one document of the spec's language."""
    with suppress(ValueError, RecursionError, GrammarError):
        if isinstance(spec, JsonSchema):
            return _spaced(text)
        if isinstance(spec, Xml):
            return _compact(text)
    return None


def _spaced(document: str) -> str:
    """As `json.dumps` would write it, but with each number as it stands."""

    def respell(part: re.Match[str]) -> str:
        if part[1]:
            return json.dumps(json.loads(part[1]), ensure_ascii=False)
        return f"{part[2]} " if part[2] else ""

    json.loads(document)
    return _JSON_PART.sub(respell, document)


def _compact(document: str) -> str:
    root = parse_xml(document)
    for element in root.iter():
        texts = [element.text, *(child.tail for child in element)]
        if len(element) and not "".join(filter(None, texts)).strip(" \t\n"):
            element.text = None
            for child in element:
                child.tail = None
    return etree.tostring(root, encoding="unicode")
