"""Parsers, which turn the text of an answer into its value. Each kind of grammar has one."""

from edge_automata import Choice, JsonSchema, Template, Tools
from edge_automata.runtime import Spec
from edge_decode.parsers.base import OPTION, PATTERN, TEXT, ParseError, Parser
from edge_decode.parsers.json_value import JsonParser
from edge_decode.parsers.template import TemplateParser
from edge_decode.parsers.tools import ToolsParser

__all__ = ["TEXT", "ParseError", "Parser", "ToolsParser", "make_parser"]


def make_parser(spec: Spec, gives_instances: bool = True) -> Parser:
    """Returns the parser for a compiled grammar's spec, whose tools name their call format.

    The spec's Pydantic models validate the values. Without `gives_instances`, they stay plain data.
    """
    match spec:
        case JsonSchema():
            return JsonParser(spec.pydantic_model, gives_instances)
        case Tools():
            return ToolsParser(spec)
        case Template():
            return TemplateParser(spec, gives_instances)
        case Choice():
            return OPTION
    return PATTERN
