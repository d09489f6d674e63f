"""Values as they stand between tags or quotes, where a parser gives back exactly the value.

`>` is always escaped, so `]]>` cannot arise. A tick follows each character, however it is spelled.
"""

from dataclasses import dataclass

from edge_automata import ir, ranges
from edge_automata.automaton.dfa import minimal_dfa
from edge_automata.automaton.respelling import respelled
from edge_automata.ranges import Ranges
from edge_automata.xml.content import Piece
from edge_automata.xml.simple import Simple

_XML_CHARS: Ranges = ((9, 10), (13, 13), (0x20, 0xD7FF), (0xE000, 0xFFFD), (0x10000, 0x10FFFF))
_ESCAPES = {
    "&": "&amp;",
    "<": "&lt;",
    ">": "&gt;",
    '"': "&quot;",
    "'": "&apos;",
    "\t": "&#9;",
    "\n": "&#10;",
    "\r": "&#13;",
}


@dataclass(frozen=True)
class Spelling:
    escaped: str
    """The characters that cannot stand for themselves here."""

    def literal(self, text: str) -> str:
        return text.translate({ord(char): _ESCAPES[char] for char in self.escaped})

    def value(self, simple: Simple, place: str) -> Piece:
        if simple.listed:
            values = simple.values(place)
            texts = ir.Alt(tuple(ir.Text(self.literal(text)) for text in values))
            return Piece(ir.Call(ir.Rule(texts, place)), "" in values)
        dfa = minimal_dfa(simple.language(), place)
        graph = respelled(dfa, self._one_of, ticks=simple.least > 0 or simple.most is not None)
        rule = ir.Rule(graph, place, simple.least, simple.most)
        return Piece(ir.Call(rule), dfa.finals[0] and not simple.least)

    def _one_of(self, members: Ranges) -> ir.Expr:
        unsafe = ranges.of_letters(self.escaped)
        plain = ranges.intersect(ranges.intersect(members, _XML_CHARS), ranges.complement(unsafe))
        escapes = (
            ir.Text(escape)
            for char, escape in _ESCAPES.items()
            if ranges.intersect(members, ranges.of_letters(char))
        )
        return ir.alt(ir.Chars(plain), *escapes)


IN_TEXT = Spelling("&<>\r")
IN_QUOTES = Spelling('&<>"\t\n\r')
