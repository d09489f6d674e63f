"""Tools to IR. Each tool's parameters go through the schema front end as one document."""

from functools import partial

from edge_automata import ir
from edge_automata.embedded import embedded_schema, marked
from edge_automata.specs import JsonSchema, Tools
from edge_automata.terms import roles
from edge_automata.tools.definitions import Definition, chosen_tools
from edge_automata.tools.formats import FORMATS, CallFormat, format_of
from edge_automata.vocabulary import Vocabulary

_BLANKS = ir.Repeat(ir.Chars(((0x09, 0x0D), (0x20, 0x20))))


def lower_tools(spec: Tools, vocabulary: Vocabulary) -> ir.Rule:
    form = FORMATS[format_of(spec, vocabulary)]
    if spec.tool_choice == "none":
        return ir.Rule(_text(form), role=roles.FIXED)
    fixed = partial(marked, markers=form.markers, vocabulary=vocabulary)
    call = ir.alt(*(_call(tool, form) for tool in chosen_tools(spec.tools, spec.tool_choice)))
    again = [(1, fixed(form.between), 0)] if spec.parallel else []
    calls = ir.seq(
        ir.alt(*map(fixed, form.openings)),
        ir.Graph(((0, call, 1), *again), finals=(1,)),
        fixed(form.closing),
    )
    body = _or_text(calls, form) if spec.tool_choice == "auto" else calls
    return ir.Rule(body, role=roles.FIXED)


def _call(tool: Definition, form: CallFormat) -> ir.Expr:
    arguments = embedded_schema(JsonSchema(tool["parameters"]), f"tool {tool['name']}")
    return ir.seq(ir.Text(form.head(tool["name"])), arguments, ir.Text("}"))


def _or_text(calls: ir.Expr, form: CallFormat) -> ir.Expr:
    text = _text(form)
    return ir.alt(text, ir.seq(ir.alt(text, _BLANKS), calls) if form.text_ends_at else calls)


def _text(form: CallFormat) -> ir.Expr:
    """Text that is not blank and starts no call, so that no call can pass as text."""
    if form.text_ends_at:
        call_start = ir.seq(ir.ANY_TEXT, ir.Text(form.text_ends_at))
    else:
        call_start = ir.seq(_BLANKS, ir.alt(*map(ir.Text, form.call_starts)))
    body = ir.Complement(ir.alt(_BLANKS, ir.seq(call_start, ir.ANY_TEXT)))
    return ir.Call(ir.Rule(body, role=roles.TEXT))
