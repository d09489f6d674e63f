"""Compiles grammars to flat tables for one vocabulary, and computes token masks from them."""

from edge_automata.errors import EdgeDecodeError, GrammarError, VocabularyError
from edge_automata.frontends.specs import (
    Choice,
    Gbnf,
    JsonSchema,
    Lark,
    Regex,
    Template,
    Tools,
    Xml,
)
from edge_automata.grammar import Grammar, compile_grammar
from edge_automata.terms import Terms
from edge_automata.vocabulary import Vocabulary

__all__ = [
    "Choice",
    "EdgeDecodeError",
    "Gbnf",
    "Grammar",
    "GrammarError",
    "JsonSchema",
    "Lark",
    "Regex",
    "Template",
    "Terms",
    "Tools",
    "Vocabulary",
    "VocabularyError",
    "Xml",
    "compile_grammar",
]
