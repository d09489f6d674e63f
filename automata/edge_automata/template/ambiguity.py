"""Refuses a template in which a reader, going from left to right, could misplace a slot's end."""

import re
from itertools import pairwise

from edge_automata import ir, regex
from edge_automata.automaton.dfa import minimal_dfa
from edge_automata.errors import GrammarError
from edge_automata.specs import Choice, JsonSchema, Regex, Tools
from edge_automata.template.syntax import FreeText, Integer, Outline, Slot, Thinking

_MORE_OF_A_NUMBER = re.compile(r"(?:\.|[eE][-+]?)?[0-9]")
_SELF_CLOSING = ("object", "array", "string", "boolean", "null")


def refuse_ambiguity(outline: Outline) -> None:
    for slot in outline.slots:
        if reason := _doubt(slot, is_last=slot is outline.slots[-1]):
            raise GrammarError(f"the end of the slot {slot.name} is unclear: {reason}", slot.place)
    places = [slot.place for slot in outline.slots if isinstance(slot.kind, Tools)]
    if len(places) > 1:
        raise GrammarError("an earlier slot has tools too; give one slot all of them", places[1])


def _doubt(slot: Slot, is_last: bool) -> str | None:
    after = slot.after
    following = after if is_last else after + "0"  # the next slot may start with a digit
    separate = "put other text after it"
    match slot.kind:
        case Thinking():
            return None
        case JsonSchema(whitespace="flexible"):
            return "flexible whitespace may or may not be part of it; use spaced or compact"
        case JsonSchema({"type": kind}) if kind in _SELF_CLOSING:
            return None
        case JsonSchema() if _MORE_OF_A_NUMBER.match(following):
            return f"what follows could be more of a number; {separate}"
        case Integer() if re.match("[0-9]", following):
            return f"what follows could be more digits; {separate}"
        case Tools(_, choice, parallel) if following and (parallel or choice in ("auto", "none")):
            return "it is not exactly one call; end the template with it, or require one call"
        case FreeText() | Regex() if not is_last and not after:
            return "the next slot follows at once; put text between them"
        case Regex(pattern) if not is_last and _can_hold(pattern, after):
            return f"its regex can run into the {after!r:.40} that follows; {separate}"
        case Choice(options) if not is_last:
            for short, long in pairwise(sorted({option + after for option in options})):
                if long.startswith(short):
                    return f"{long!r:.80} starts like {short!r:.80}; {separate}"
    return None


def _can_hold(pattern: str, after: str) -> bool:
    written = ir.seq(regex.lower_regex(pattern).body, ir.Text(after))
    early = ir.seq(ir.ANY_TEXT, ir.Text(after), ir.Repeat(ir.ANY_CHAR, 1))
    return any(minimal_dfa(ir.Intersect((written, early))).finals)
