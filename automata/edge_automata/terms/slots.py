"""Binding a request's lists and source to the slots of compiled tables."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache

from edge_automata.automaton.algebra import Dfa
from edge_automata.compiler import NoAnswerError
from edge_automata.grammar import Compiled
from edge_automata.tables.layout import ROOT_RULE
from edge_automata.tables.tables import Tables
from edge_automata.terms import roles
from edge_automata.terms.fillers import list_filler, span_filler
from edge_automata.terms.record import TermsError
from edge_automata.terms.replanning import replanned, unpacked
from edge_automata.terms.spans import Spans
from edge_automata.terms.splice import Filler, rows_kept, spliced
from edge_automata.vocabulary import Vocabulary

MOST_LIST_CHARACTERS = 4_000_000


@dataclass(frozen=True)
class Contents:
    """The part of a request's terms that fills slots."""

    lists: tuple[tuple[str, tuple[str, ...]], ...]
    source: tuple[str, ...]


class Filling:
    """Threads may share one."""

    def __init__(self, vocabulary: Vocabulary, kept: int) -> None:
        self._vocabulary = vocabulary
        # A list stays empty from one request to the next, whatever the others and the source do.
        self._emptied = lru_cache(kept)(
            lambda tables, numbers: _replanned(tables, dict.fromkeys(numbers), vocabulary)
        )

    def tables(self, compiled: Compiled, contents: Contents) -> Tables:
        tables, fillers = compiled.tables, _fillers(compiled, contents)
        # Callers must be planned again around a slot that is empty, or whose strings can run out.
        reshaping = {n: it for n, it in fillers.items() if it is None or it.rule["distinct"][0]}
        try:
            if any(reshaping.values()):
                tables = _replanned(tables, reshaping, self._vocabulary)
            elif reshaping:
                tables = self._emptied(tables, tuple(reshaping))
        except NoAnswerError:
            raise _too_few({compiled.slots[number] for number in reshaping}) from None
        plain = {n: it for n, it in fillers.items() if it is not None and n not in reshaping}
        automaton = spliced(tables.automaton, plain)
        return Tables(automaton, rows_kept(tables.stored, automaton, plain), tables.lexicon)


def _fillers(compiled: Compiled, contents: Contents) -> dict[int, Filler | None]:
    lists = {roles.LIST + name: values for name, values in contents.lists}
    for role, values in lists.items():
        if sum(map(len, values)) > MOST_LIST_CHARACTERS:
            reason = f"holds over {MOST_LIST_CHARACTERS:,} characters; compile it as an enum"
            raise TermsError(reason, _place(role))
    spans = Spans(contents.source)
    made: dict[tuple[str, bytes], Filler | None] = {}  # each tool has its own copy of a slot
    fillers = {}
    for number, role in compiled.slots.items():
        slot = Filler.of(compiled.tables.automaton, number)
        key = (role, b"".join(table.tobytes() for table in slot))
        if key not in made:
            is_span = role == roles.SPAN
            made[key] = span_filler(slot, spans) if is_span else list_filler(slot, lists[role])
        fillers[number] = made[key]
    return fillers


def _replanned(tables: Tables, fillers: dict[int, Filler | None], vocabulary: Vocabulary) -> Tables:
    rules = unpacked(tables.automaton)
    for number, filler in fillers.items():
        emptied = replace(rules[number - ROOT_RULE], dfa=Dfa.from_lists([[]], [False]))
        rules[number - ROOT_RULE] = emptied if filler is None else filler.unpacked()
    return replanned(rules, vocabulary, tables.lexicon)


def _too_few(short: set[str]) -> TermsError:
    kinds = {"spans of the user's text" if role == roles.SPAN else "values" for role in short}
    return TermsError(
        f"too few {' or '.join(sorted(kinds))} fit the field's other keywords and the bans, so no "
        "answer is left; give more, or let the field be null",
        ", ".join(sorted(map(_place, short))),
    )


def _place(role: str) -> str:
    return "source" if role == roles.SPAN else f"lists[{role.removeprefix(roles.LIST)!r}]"
