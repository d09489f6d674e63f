"""Lowers a template to IR: the fixed text goes in the root rule, and each slot gets a rule."""

from edge_automata import ir, ranges, roles
from edge_automata.errors import GrammarError
from edge_automata.frontends.choice import lower_choice
from edge_automata.frontends.embedded import lower_embedded_schema, lower_fixed_text
from edge_automata.frontends.regex import lower_regex
from edge_automata.frontends.specs import Choice, JsonSchema, Regex, Template, Tools
from edge_automata.frontends.template.ambiguity import check_unambiguous
from edge_automata.frontends.template.syntax import (
    IntegerSlot,
    TemplateSlot,
    TextSlot,
    ThinkingSlot,
    parse_template,
)
from edge_automata.frontends.tools.formats import END_THINK, THINK
from edge_automata.frontends.tools.lowering import lower_tools
from edge_automata.vocabulary import Vocabulary

_INTEGER = "0|-?[1-9][0-9]{0,17}"
"""At most 18 digits, which fits in 64 bits and stops a model that keeps writing zeros."""


def lower_template(spec: Template, vocabulary: Vocabulary) -> ir.Rule:
    template = parse_template(spec)
    parts: list[ir.Expr] = [ir.Text(template.opening)]
    for slot in template.slots:
        parts += [_lower_slot(slot, vocabulary), ir.Text(slot.after)]
    check_unambiguous(template)
    return ir.Rule(ir.seq(*parts), role=roles.FIXED)


def _lower_slot(slot: TemplateSlot, vocabulary: Vocabulary) -> ir.Expr:
    owner = slot.owner
    match kind := slot.kind:
        case TextSlot(is_line, max_length):
            return ir.Call(
                ir.Rule(
                    _lower_text_until(slot.stop, is_line), owner, 1, max_length, role=roles.TEXT
                )
            )
        case ThinkingSlot(max_length):
            start, end = (lower_fixed_text(tag, (tag,), vocabulary) for tag in (THINK, END_THINK))
            thoughts = ir.Rule(
                _lower_text_until(END_THINK, is_line=False), owner, 0, max_length, role=roles.TEXT
            )
            return ir.seq(start, ir.Call(thoughts), end)
        case JsonSchema():
            return lower_embedded_schema(kind, owner)
    try:
        if isinstance(kind, Tools):
            rule = lower_tools(kind, vocabulary)
        elif isinstance(kind, Choice):
            rule = lower_choice(kind.options)
        else:
            rule = lower_regex(kind.pattern if isinstance(kind, Regex) else _INTEGER)
    except GrammarError as error:
        raise GrammarError(error.reason, ", ".join(filter(None, (owner, error.place)))) from None
    rule.place = owner
    rule.role = roles.FIXED if isinstance(kind, IntegerSlot) else rule.role or roles.TEXT
    return ir.Call(rule)


def _lower_text_until(stop: str, is_line: bool) -> ir.Expr:
    """Matches the texts in which `stop`, once appended, first occurs at the end.

    This is the Knuth-Morris-Pratt automaton: node n means that the text ends with `stop[:n]`. Each
    character ticks the rule's counter.
    """
    forbidden = "\n" if is_line else ""
    others = ranges.complement(ranges.from_chars(stop + forbidden))
    nodes = range(len(stop) or 1)
    edges: list[tuple[int, ir.Expr, int]] = []
    for node in nodes:
        edges.append((node, ir.seq(ir.Chars(others), ir.Tick()), 0))
        for char in sorted(set(stop) - set(forbidden)):
            if (target := _measure_overlap(stop[:node] + char, stop)) < len(stop):
                edges.append((node, ir.seq(ir.Text(char), ir.Tick()), target))
    finals = [node for node in nodes if (stop[:node] + stop).index(stop) == node]
    return ir.Graph(tuple(edges), tuple(finals))


def _measure_overlap(text: str, stop: str) -> int:
    """Returns the length of the longest prefix of `stop` that `text` ends with."""
    return max(size for size in range(len(text) + 1) if text.endswith(stop[:size]))
