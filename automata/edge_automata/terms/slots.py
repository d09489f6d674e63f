"""Fills the slots of compiled tables with a request's lists and with spans of its source.

A compiled slot matches every string that its other keywords and the bans allow. The slot is
replaced by a rule for just those list values, or spans, that it matches.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache

from edge_automata import roles
from edge_automata.compiler import CompiledRules, NoAnswerError
from edge_automata.frontends.value_syntax import find_quoting
from edge_automata.fsm.compile_budget import STATE_STEPS, CompileBudget, poll_interrupt
from edge_automata.fsm.dfa import TOKEN, Dfa, Edge
from edge_automata.fsm.literals import build_literal_dfa
from edge_automata.fsm.plan import NEVER, plan_rules
from edge_automata.fsm.rules import UNBOUNDED, RuleAutomaton
from edge_automata.kernels.layout import ROOT_RULE
from edge_automata.tables.automaton import pack_automaton
from edge_automata.tables.tables import Tables
from edge_automata.terms.request import TermsError
from edge_automata.terms.spans import SpanAutomaton
from edge_automata.terms.splice import (
    RuleTables,
    keep_valid_rows,
    replan_tables,
    splice_rules,
    unpack_rules,
)
from edge_automata.vocabulary import Vocabulary

_MAX_LIST_CHARACTERS = 4_000_000

_CONTROL = 0x100
"""Stands for a quote that is a control token, in a text that has a character for each byte."""

_TOO_LARGE = "has too many spans under this field's other keywords; give a shorter text"


@dataclass(frozen=True)
class SlotValues:
    """The fields of `Terms` that fill slots, as a hashable cache key."""

    lists: tuple[tuple[str, tuple[str, ...]], ...]
    source: tuple[str, ...]


class SlotFiller:
    """Fills slots for one vocabulary. Thread-safe."""

    def __init__(self, vocabulary: Vocabulary, cache_size: int) -> None:
        self._vocabulary = vocabulary
        # Cached, because a list often stays empty while other lists and the source change.
        self._empty_slots = lru_cache(cache_size)(
            lambda tables, numbers: _replace_and_replan(tables, dict.fromkeys(numbers), vocabulary)
        )

    def fill(self, compiled: CompiledRules, values: SlotValues) -> Tables:
        """Returns tables with every slot replaced. Raises TermsError if no answer is left."""
        tables, replacements = compiled.tables, _build_replacements(compiled, values)
        # Callers must be planned again around a slot that is empty, or whose strings can run out.
        need_replanning = {
            n: rule for n, rule in replacements.items() if rule is None or rule.rule["distinct"][0]
        }
        try:
            if any(need_replanning.values()):
                tables = _replace_and_replan(tables, need_replanning, self._vocabulary)
            elif need_replanning:
                tables = self._empty_slots(tables, tuple(need_replanning))
        except NoAnswerError:
            raise _explain_too_few({compiled.slots[number] for number in need_replanning}) from None
        spliceable = {
            n: rule
            for n, rule in replacements.items()
            if rule is not None and n not in need_replanning
        }
        automaton = splice_rules(tables.automaton, spliceable)
        return Tables(
            automaton, keep_valid_rows(tables.stored, automaton, spliceable), tables.token_index
        )


def _build_replacements(
    compiled: CompiledRules, values: SlotValues
) -> dict[int, RuleTables | None]:
    """Returns the new rule for each slot, by rule number. None means that nothing fits the slot."""
    lists = {roles.LIST + name: entries for name, entries in values.lists}
    for role, entries in lists.items():
        if sum(map(len, entries)) > _MAX_LIST_CHARACTERS:
            reason = f"holds over {_MAX_LIST_CHARACTERS:,} characters; compile it as an enum"
            raise TermsError(reason, _name_argument(role))
    spans = SpanAutomaton(values.source)
    built: dict[tuple[str, bytes], RuleTables | None] = {}  # each tool has its own copy of a slot
    replacements = {}
    for number, role in compiled.slots.items():
        slot = RuleTables.extract(compiled.tables.automaton, number)
        key = (role, b"".join(table.tobytes() for table in slot))
        if key not in built:
            is_span = role == roles.SPAN
            built[key] = (
                build_span_rule(slot, spans) if is_span else build_list_rule(slot, lists[role])
            )
        replacements[number] = built[key]
    return replacements


def _replace_and_replan(
    tables: Tables, replacements: dict[int, RuleTables | None], vocabulary: Vocabulary
) -> Tables:
    rules = unpack_rules(tables.automaton)
    for number, replacement in replacements.items():
        emptied = replace(rules[number - ROOT_RULE], dfa=Dfa.from_lists([[]], [False]))
        rules[number - ROOT_RULE] = emptied if replacement is None else replacement.unpack()
    return replan_tables(rules, vocabulary, tables.token_index)


def _explain_too_few(slot_roles: set[str]) -> TermsError:
    kinds = {"spans of the user's text" if role == roles.SPAN else "values" for role in slot_roles}
    return TermsError(
        f"too few {' or '.join(sorted(kinds))} fit the field's other keywords and the bans, so no "
        "answer is left; give more, or let the field be null",
        ", ".join(sorted(map(_name_argument, slot_roles))),
    )


def _name_argument(role: str) -> str:
    return "source" if role == roles.SPAN else f"lists[{role.removeprefix(roles.LIST)!r}]"


class _SlotTransitions(dict[int, dict[int, tuple[int, int]]]):
    """Maps a slot's state, then a byte, to the target state and tick. Filled lazily."""

    def __init__(self, slot: RuleTables) -> None:
        self._slot = slot
        first = min(self[0], default=0)
        self.quoting = find_quoting(first)
        self.quote: Sequence[int] = [first] if first >= TOKEN else self.quoting.quote.encode()

    def follow(self, state: int, symbols: Iterable[int]) -> int | None:
        """Returns the ticks from `state` to the slot's end, or None unless `symbols` lead there."""
        count = 0
        for symbol in symbols:
            if (step := self[state].get(symbol)) is None:
                return None
            state, count = step[0], count + step[1]
        return count if self._slot.states[state]["final"] else None

    def __missing__(self, state: int) -> dict[int, tuple[int, int]]:
        record = self._slot.states[state]
        self[state] = {
            byte: (target, tick)
            for low, high, target, tick in self._slot.edges[
                record["edges"] : record["calls"]
            ].tolist()
            for byte in range(low, high + 1)
        }
        return self[state]


def build_list_rule(slot: RuleTables, values: Iterable[str]) -> RuleTables | None:
    """Returns a rule for the values that the slot matches, or None if there are none."""
    transitions = _SlotTransitions(slot)
    least, most, distinct = slot.bounds_and_distinct
    quote = transitions.quote

    def fits(text: bytes) -> bool:
        poll_interrupt(len(text) // 4)
        count = transitions.follow(0, (*quote, *text, *quote))
        return count is not None and least <= count <= most

    texts = filter(fits, (transitions.quoting.escape(value).encode() for value in set(values)))
    mark = "".join(chr(min(symbol, _CONTROL)) for symbol in quote)
    spelled = [mark + text.decode("latin-1") + mark for text in texts]
    if not spelled:
        return None
    dfa = build_literal_dfa(spelled)
    if quote[0] >= TOKEN:
        edges = dfa.packed.edges.copy()
        for bound in ("low", "high"):
            edges[bound][edges[bound] == _CONTROL] = quote[0]
        dfa = Dfa(dfa.packed._replace(edges=edges))
    return _pack_rule(RuleAutomaton(dfa, 0, UNBOUNDED, distinct, "", is_list=quote[0] < TOKEN))


def build_span_rule(slot: RuleTables, spans: SpanAutomaton) -> RuleTables | None:
    """Returns a rule for the spans that the slot matches, or None if there are none."""
    dfa = _intersect_spans(slot, spans)
    return _pack_rule(RuleAutomaton(dfa, *slot.bounds_and_distinct, "source", is_list=False))


def _pack_rule(rule: RuleAutomaton) -> RuleTables | None:
    [plan] = plan_rules([rule])
    if plan.cost == NEVER:
        return None
    return RuleTables.extract(pack_automaton([rule], [plan]), ROOT_RULE)


def _intersect_spans(slot: RuleTables, spans: SpanAutomaton) -> Dfa:
    """Returns the product of a slot and the span automaton, over the bytes of a quoted string."""
    transitions, budget = _SlotTransitions(slot), CompileBudget("source", _TOO_LARGE)
    budget.allow_literal(len(spans.edges))
    spelled, quote = (
        cache(lambda char: transitions.quoting.escape(char).encode()),
        transitions.quote,
    )
    edges: list[dict[int, Edge]] = [{}, {}]  # the start and the end come first
    numbers: dict[tuple[int, int], int] = {}
    pending: list[tuple[int, int]] = []
    finals = {1}

    def add(state: int, slot_state: int, data: Sequence[int], span: int | None) -> None:
        """Adds a path for `data` from `state` to the state for `span`, or to the end if None."""
        for at, byte in enumerate(data, 1):
            if byte not in transitions[slot_state]:
                return
            slot_state, tick = transitions[slot_state][byte]
            if byte not in edges[state]:
                target = len(edges)
                if at == len(data):
                    target = 1 if span is None else numbers.setdefault((span, slot_state), target)
                if target == len(edges):
                    edges.append({})
                    if at == len(data) and span is not None:
                        pending.append((span, slot_state))
                edges[state][byte] = (byte, byte, target, tick)
            state = edges[state][byte][2]
        if span is None:  # a line break may close the string, and be part of a longer one too
            finals.add(state)

    add(0, 0, quote, 0)
    for span, slot_state in pending:
        budget.spend(STATE_STEPS)
        for char, target in spans.edges[span].items():
            if len(quote) == 1 or ord(char) != quote[0]:  # or its path would cross the quote's
                add(numbers[span, slot_state], slot_state, spelled(char), target)
        if spans.finals[span] and transitions.follow(slot_state, quote) is not None:
            add(numbers[span, slot_state], slot_state, quote, None)
    is_final = [state in finals for state in range(len(edges))]
    return Dfa.from_lists([sorted(by_byte.values()) for by_byte in edges], is_final)
