"""Analyses one grammar for `check` and `inspect`: examples, warnings, sizes and sample answers."""

from edge_automata.grammar import check_for_mistakes
from edge_automata.lint.examples import ExampleChecker, find_examples
from edge_automata.lint.summary import GrammarSummarizer, GrammarSummary, SampleOptions
from edge_automata.lint.warnings import find_lost_validators, find_warnings

__all__ = [
    "ExampleChecker",
    "GrammarSummarizer",
    "GrammarSummary",
    "SampleOptions",
    "check_for_mistakes",
    "find_examples",
    "find_lost_validators",
    "find_warnings",
]
