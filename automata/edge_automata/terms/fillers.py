"""What goes into a slot: the rule for the values of a list, or for the spans of a source.

A compiled slot matches every string that its other keywords, and any bans, allow. So it is the
filter for what is put in its place.
"""

from collections.abc import Iterable
from functools import cache

from edge_automata.automaton.algebra import Dfa, Edge
from edge_automata.automaton.catalog import catalog_dfa
from edge_automata.automaton.plan import NEVER, plan_rules
from edge_automata.automaton.rules import UNBOUNDED, RuleAutomaton
from edge_automata.automaton.work import STATE_STEPS, Work, pass_time
from edge_automata.tables.automaton import lay_out
from edge_automata.tables.layout import ROOT_RULE
from edge_automata.terms.readings import json_content
from edge_automata.terms.spans import Spans
from edge_automata.terms.splice import Filler

_TOO_LARGE = "has too many spans under this field's other keywords; give a shorter text"


class _Steps(dict[int, dict[int, tuple[int, int]]]):
    """For each state of a slot, the target and tick of each byte. Filled in as it is read."""

    def __init__(self, slot: Filler) -> None:
        self._slot = slot

    def __missing__(self, state: int) -> dict[int, tuple[int, int]]:
        own = self._slot.states[state]
        self[state] = {
            byte: (target, tick)
            for low, high, target, tick in self._slot.edges[own["edges"] : own["calls"]].tolist()
            for byte in range(low, high + 1)
        }
        return self[state]


def list_filler(slot: Filler, values: Iterable[str]) -> Filler | None:
    """None where no value fits the slot."""
    steps = _Steps(slot)
    least, most, distinct = slot.traits

    def fits(text: bytes) -> bool:
        pass_time(len(text) // 4)
        state = count = 0
        for byte in text:
            if (step := steps[state].get(byte)) is None:
                return False
            state, count = step[0], count + step[1]
        return least <= count <= most  # nothing but its end follows a string's closing quote

    texts = filter(fits, (f'"{json_content(value)}"'.encode() for value in set(values)))
    spelled = [text.decode("latin-1") for text in texts]  # a symbol for each byte
    if not spelled:
        return None
    return _laid_out(RuleAutomaton(catalog_dfa(spelled), 0, UNBOUNDED, distinct, "", is_list=True))


def span_filler(slot: Filler, spans: Spans) -> Filler | None:
    """None where no span fits the slot."""
    dfa = _spelled_spans(slot, spans)
    return _laid_out(RuleAutomaton(dfa, *slot.traits, "source", is_list=False))


def _laid_out(rule: RuleAutomaton) -> Filler | None:
    [plan] = plan_rules([rule])
    return None if plan.cost == NEVER else Filler.of(lay_out([rule], [plan]), ROOT_RULE)


def _spelled_spans(slot: Filler, spans: Spans) -> Dfa:
    """The product of the two automata, over the bytes of a JSON string."""
    steps, work = _Steps(slot), Work("source", _TOO_LARGE)
    work.allow_literal(len(spans.edges))
    spelled = cache(lambda char: json_content(char).encode())
    edges: list[dict[int, Edge]] = [{}, {}]  # the start and the end come first
    numbers: dict[tuple[int, int], int] = {}
    pending: list[tuple[int, int]] = []

    def add(state: int, own: int, data: bytes, span: int | None) -> None:
        """From `state`, which is `own` in the slot, to the state for `span`, or to the end."""
        for at, byte in enumerate(data, 1):
            if byte not in steps[own]:
                return
            own, tick = steps[own][byte]
            if byte not in edges[state]:
                target = len(edges)
                if at == len(data):
                    target = 1 if span is None else numbers.setdefault((span, own), target)
                if target == len(edges):
                    edges.append({})
                    if at == len(data) and span is not None:
                        pending.append((span, own))
                edges[state][byte] = (byte, byte, target, tick)
            state = edges[state][byte][2]

    add(0, 0, b'"', 0)
    for span, own in pending:
        work.spend(STATE_STEPS)
        for char, target in spans.edges[span].items():
            add(numbers[span, own], own, spelled(char), target)
        if spans.finals[span]:
            add(numbers[span, own], own, b'"', None)
    finals = [state == 1 for state in range(len(edges))]
    return Dfa.from_lists([sorted(own.values()) for own in edges], finals)
