"""A template to IR: the fixed text in the root, and a rule for each slot."""

from edge_automata import ir
from edge_automata.compiler import lower
from edge_automata.embedded import embedded_schema, marked
from edge_automata.errors import GrammarError
from edge_automata.specs import JsonSchema, Regex, Template
from edge_automata.template.ambiguity import refuse_ambiguity
from edge_automata.template.free_text import text_before
from edge_automata.template.syntax import FreeText, Integer, Slot, Thinking, outline_of
from edge_automata.terms import roles
from edge_automata.tools.formats import END_THINK, THINK
from edge_automata.vocabulary import Vocabulary

_INTEGER = Regex("0|-?[1-9][0-9]{0,17}")
"""Fits 64 bits, and stops a model that is caught in a run of zeros."""


def lower_template(spec: Template, vocabulary: Vocabulary) -> ir.Rule:
    outline = outline_of(spec)
    parts: list[ir.Expr] = [ir.Text(outline.opening)]
    for slot in outline.slots:
        parts += [_slot(slot, vocabulary), ir.Text(slot.after)]
    refuse_ambiguity(outline)
    return ir.Rule(ir.seq(*parts), role=roles.FIXED)


def _slot(slot: Slot, vocabulary: Vocabulary) -> ir.Expr:
    owner = slot.owner
    match kind := slot.kind:
        case FreeText(is_line, most):
            return ir.Call(
                ir.Rule(text_before(slot.stop, is_line), owner, 1, most, role=roles.TEXT)
            )
        case Thinking(most):
            start, end = (marked(tag, (tag,), vocabulary) for tag in (THINK, END_THINK))
            thoughts = ir.Rule(
                text_before(END_THINK, is_line=False), owner, 0, most, role=roles.TEXT
            )
            return ir.seq(start, ir.Call(thoughts), end)
        case JsonSchema():
            return embedded_schema(kind, owner)
    try:
        rule = lower(_INTEGER if isinstance(kind, Integer) else kind, vocabulary)
    except GrammarError as error:
        raise GrammarError(error.reason, ", ".join(filter(None, (owner, error.place)))) from None
    rule.place = owner
    rule.role = roles.FIXED if isinstance(kind, Integer) else rule.role or roles.TEXT
    return ir.Call(rule)
