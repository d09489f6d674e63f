"""Lowers tools to IR. Each tool's parameters are lowered as a separate JSON Schema."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

from edge_automata import ir, roles
from edge_automata.frontends.argument_types import ArgumentTypes
from edge_automata.frontends.embedded import lower_embedded_schema, lower_fixed_text
from edge_automata.frontends.json_schema import JSON_STYLE, Quotes, ValueStyle
from edge_automata.frontends.specs import JsonSchema, Tools
from edge_automata.frontends.specs.tool_definitions import ToolDefinition, select_tools
from edge_automata.frontends.tools.formats import CALL_FORMATS, CallFormat, choose_tool_format
from edge_automata.frontends.value_syntax import JSON
from edge_automata.vocabulary import Vocabulary

_WHITESPACE = ir.Repeat(ir.Chars(((0x09, 0x0D), (0x20, 0x20))))


@dataclass(frozen=True)
class _Parameters(JsonSchema):
    style: ValueStyle = JSON_STYLE


def lower_tools(spec: Tools, vocabulary: Vocabulary) -> ir.Rule:
    call_format = CALL_FORMATS[choose_tool_format(spec, vocabulary)]
    if spec.tool_choice == "none":
        return ir.Rule(_lower_text(call_format), role=roles.FIXED)
    fixed = cache(partial(lower_fixed_text, markers=call_format.markers, vocabulary=vocabulary))
    tools = select_tools(spec.tools, spec.tool_choice)
    call = ir.alt(*(_lower_call(tool, call_format, fixed) for tool in tools))
    next_call = [(1, fixed(call_format.between), 0)] if spec.parallel else []
    calls = ir.seq(
        ir.alt(*map(fixed, call_format.openings)),
        ir.Graph(((0, call, 1), *next_call), finals=(1,)),
        fixed(call_format.closing),
    )
    body = _allow_text(calls, call_format) if spec.tool_choice == "auto" else calls
    return ir.Rule(body, role=roles.FIXED)


def _lower_call(
    tool: ToolDefinition, call_format: CallFormat, fixed: Callable[[str], ir.Expr]
) -> ir.Expr:
    style, syntax = JSON_STYLE, call_format.syntax
    if syntax is not JSON:
        quotes = tuple(Quotes(quoting, fixed(quoting.quote)) for quoting in syntax.quotings)
        types = ArgumentTypes(tool["parameters"]) if syntax.padding else None
        style = ValueStyle(syntax, quotes, types)
    parameters = _Parameters(tool["parameters"], style=style)
    return ir.seq(
        ir.Text(call_format.before_name + tool["name"]),
        fixed(call_format.after_name),
        lower_embedded_schema(parameters, f"tool {tool['name']}"),
        ir.Text(call_format.after_arguments),
    )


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
