"""Where an answer's text can go on for ever. Runs of digits are let be: every number has them."""

from graphlib import CycleError, TopologicalSorter

from edge_automata import ir
from edge_automata.automaton.algebra import Dfa
from edge_automata.automaton.dfa import minimal_dfa
from edge_automata.automaton.symbols import TOKEN

UNBOUNDED_TEXT = "this text has no upper length, so a model can write on until max_tokens cuts it"


def has_text_loop(dfa: Dfa) -> bool:
    """A loop through a call does not count: it repeats items, whose own rules are judged."""
    onward = {
        state: {
            target
            for low, high, target, _ in edges
            if low < TOKEN and not ord("0") <= low <= high <= ord("9")
        }
        for state, edges in enumerate(dfa.edges)
    }
    try:
        TopologicalSorter(onward).prepare()
    except CycleError:
        return True
    return False


def may_run_on(language: ir.Expr) -> bool:
    """As `has_text_loop`, for a regular expression, without writing out its counted repeats."""
    match language:
        case ir.Seq(items) | ir.Alt(items):
            return any(map(may_run_on, items))
        case ir.Repeat(item, _, most):
            return may_run_on(item) if most is not None else _loops(ir.Repeat(item))
    return not isinstance(language, ir.Text | ir.Chars) and _loops(language)


def _loops(language: ir.Expr) -> bool:
    return has_text_loop(minimal_dfa(language))
