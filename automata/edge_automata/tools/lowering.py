"""Tools to IR. Each tool's parameters go through the schema front end as one document."""

from functools import partial

from edge_automata import ir
from edge_automata.embedded import embedded_schema, marked
from edge_automata.specs import JsonSchema, Tools
from edge_automata.tools.definitions import Definition, chosen_tools
from edge_automata.tools.formats import FORMATS, CallFormat, format_of
from edge_automata.vocabulary import Vocabulary

_BLANKS = ir.Repeat(ir.Chars(((0x09, 0x0D), (0x20, 0x20))))


def lower_tools(spec: Tools, vocabulary: Vocabulary) -> ir.Rule:
    if spec.tool_choice == "none":
        return ir.Rule(ir.ANY_TEXT)
    form = FORMATS[format_of(spec, vocabulary)]
    fixed = partial(marked, markers=form.markers, vocabulary=vocabulary)
    call = ir.alt(*(_call(tool, form) for tool in chosen_tools(spec.tools, spec.tool_choice)))
    again = [(1, fixed(form.between), 0)] if spec.parallel else []
    calls = ir.seq(
        ir.alt(*map(fixed, form.openings)),
        ir.Graph(((0, call, 1), *again), finals=(1,)),
        fixed(form.closing),
    )
    if spec.tool_choice != "auto":
        return ir.Rule(calls)
    text = ir.Call(ir.Rule(ir.Complement(ir.alt(_BLANKS, _like_a_call(form)))))
    if form.text_ends_at is None:
        return ir.Rule(ir.alt(text, calls))
    return ir.Rule(ir.alt(text, ir.seq(ir.alt(text, _BLANKS), calls)))


def _call(tool: Definition, form: CallFormat) -> ir.Expr:
    arguments = embedded_schema(JsonSchema(tool["parameters"]), f"tool {tool['name']}")
    return ir.seq(ir.Text(form.head(tool["name"])), arguments, ir.Text("}"))


def _like_a_call(form: CallFormat) -> ir.Expr:
    """What text must not be, so that no call of an invented tool passes as text."""
    if form.text_ends_at:
        return ir.seq(ir.ANY_TEXT, ir.Text(form.text_ends_at), ir.ANY_TEXT)
    return ir.seq(_BLANKS, ir.alt(*map(ir.Text, form.call_starts)), ir.ANY_TEXT)
