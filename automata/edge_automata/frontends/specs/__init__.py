"""Specs: the objects with which users describe a grammar, validated when they are constructed."""

from edge_automata.frontends.specs.classes import (
    Choice,
    Gbnf,
    JsonSchema,
    KeyOrder,
    Lark,
    Regex,
    SlotSpec,
    Spec,
    Template,
    ToolFormat,
    Tools,
    Whitespace,
    Xml,
    get_validators,
    set_validators,
    wrap_schema,
)
from edge_automata.frontends.specs.schemas import drop_unset_keywords, is_pydantic_model

__all__ = [
    "Choice",
    "Gbnf",
    "JsonSchema",
    "KeyOrder",
    "Lark",
    "Regex",
    "SlotSpec",
    "Spec",
    "Template",
    "ToolFormat",
    "Tools",
    "Whitespace",
    "Xml",
    "drop_unset_keywords",
    "get_validators",
    "is_pydantic_model",
    "set_validators",
    "wrap_schema",
]
