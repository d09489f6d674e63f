"""Lowers tools to IR. Each tool's parameters are lowered as a separate JSON Schema."""

from functools import partial

from edge_automata import ir, roles
from edge_automata.frontends.embedded import lower_embedded_schema, lower_fixed_text
from edge_automata.frontends.specs import JsonSchema, Tools
from edge_automata.frontends.specs.tool_definitions import ToolDefinition, select_tools
from edge_automata.frontends.tools.formats import CALL_FORMATS, CallFormat, choose_tool_format
from edge_automata.vocabulary import Vocabulary

_WHITESPACE = ir.Repeat(ir.Chars(((0x09, 0x0D), (0x20, 0x20))))


def lower_tools(spec: Tools, vocabulary: Vocabulary) -> ir.Rule:
    call_format = CALL_FORMATS[choose_tool_format(spec, vocabulary)]
    if spec.tool_choice == "none":
        return ir.Rule(_lower_text(call_format), role=roles.FIXED)
    fixed = partial(lower_fixed_text, markers=call_format.markers, vocabulary=vocabulary)
    call = ir.alt(
        *(_lower_call(tool, call_format) for tool in select_tools(spec.tools, spec.tool_choice))
    )
    next_call = [(1, fixed(call_format.between), 0)] if spec.parallel else []
    calls = ir.seq(
        ir.alt(*map(fixed, call_format.openings)),
        ir.Graph(((0, call, 1), *next_call), finals=(1,)),
        fixed(call_format.closing),
    )
    body = _allow_text(calls, call_format) if spec.tool_choice == "auto" else calls
    return ir.Rule(body, role=roles.FIXED)


def _lower_call(tool: ToolDefinition, call_format: CallFormat) -> ir.Expr:
    arguments = lower_embedded_schema(JsonSchema(tool["parameters"]), f"tool {tool['name']}")
    return ir.seq(ir.Text(call_format.write_head(tool["name"])), arguments, ir.Text("}"))


def _allow_text(calls: ir.Expr, call_format: CallFormat) -> ir.Expr:
    text = _lower_text(call_format)
    return ir.alt(
        text, ir.seq(ir.alt(text, _WHITESPACE), calls) if call_format.call_marker else calls
    )


def _lower_text(call_format: CallFormat) -> ir.Expr:
    """Matches non-blank text that starts no call, so a malformed call cannot pass as text."""
    if call_format.call_marker:
        call_start = ir.seq(ir.ANY_TEXT, ir.Text(call_format.call_marker))
    else:
        call_start = ir.seq(_WHITESPACE, ir.alt(*map(ir.Text, call_format.call_starts)))
    body = ir.Complement(ir.alt(_WHITESPACE, ir.seq(call_start, ir.ANY_TEXT)))
    return ir.Call(ir.Rule(body, role=roles.TEXT))
