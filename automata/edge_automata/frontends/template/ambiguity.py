"""Rejects templates whose answers cannot be split into slots by reading left to right."""

import re
from itertools import pairwise

from edge_automata import ir
from edge_automata.errors import GrammarError
from edge_automata.frontends import regex
from edge_automata.frontends.specs import Choice, JsonSchema, Regex, Tools
from edge_automata.frontends.template.syntax import (
    IntegerSlot,
    ParsedTemplate,
    TemplateSlot,
    TextSlot,
    ThinkingSlot,
)
from edge_automata.fsm.conversion import build_minimal_dfa

_NUMBER_CONTINUATION = re.compile(r"(?:\.|[eE][-+]?)?[0-9]")
_SELF_DELIMITING = ("object", "array", "string", "boolean", "null")


def check_unambiguous(template: ParsedTemplate) -> None:
    for slot in template.slots:
        if reason := _find_ambiguity(slot, is_last=slot is template.slots[-1]):
            raise GrammarError(f"the end of the slot {slot.name} is unclear: {reason}", slot.place)
    places = [slot.place for slot in template.slots if isinstance(slot.kind, Tools)]
    if len(places) > 1:
        raise GrammarError("an earlier slot has tools too; give one slot all of them", places[1])


def _find_ambiguity(slot: TemplateSlot, is_last: bool) -> str | None:
    """Returns why the end of a slot would be unclear, or None if it is clear."""
    after = slot.after
    following = after if is_last else after + "0"  # the next slot may start with a digit
    separate = "put other text after it"
    match slot.kind:
        case ThinkingSlot():
            return None
        case JsonSchema(whitespace="flexible"):
            return "flexible whitespace may or may not be part of it; use spaced or compact"
        case JsonSchema({"type": kind}) if kind in _SELF_DELIMITING:
            return None
        case JsonSchema() if _NUMBER_CONTINUATION.match(following):
            return f"what follows could be more of a number; {separate}"
        case IntegerSlot() if re.match("[0-9]", following):
            return f"what follows could be more digits; {separate}"
        case Tools(_, choice, parallel) if following and (parallel or choice in ("auto", "none")):
            return "it is not exactly one call; end the template with it, or require one call"
        case TextSlot() | Regex() if not is_last and not after:
            return "the next slot follows at once; put text between them"
        case Regex(pattern) if not is_last and _can_contain(pattern, after):
            return f"its regex can also match the {after!r:.40} that follows; {separate}"
        case Choice(options) if not is_last:
            for short, long in pairwise(sorted({option + after for option in options})):
                if long.startswith(short):
                    return f"{long!r:.80} starts like {short!r:.80}; {separate}"
    return None


def _can_contain(pattern: str, after: str) -> bool:
    """Returns whether `after` can occur too early in a match of `pattern` followed by `after`."""
    written = ir.seq(regex.lower_regex(pattern).body, ir.Text(after))
    early = ir.seq(ir.ANY_TEXT, ir.Text(after), ir.Repeat(ir.ANY_CHAR, 1))
    return any(build_minimal_dfa(ir.Intersect((written, early))).finals)
