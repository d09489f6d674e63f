"""A grammar in figures, and some of its answers."""

from __future__ import annotations

import random
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from edge_automata.errors import GrammarError
from edge_automata.grammar import Grammar, compiled_for
from edge_automata.matcher import Matcher, witness_of
from edge_automata.parse import Parse
from edge_automata.tables.layout import ROOT_RULE
from edge_automata.tables.tables import Tables
from edge_automata.vocabulary import Vocabulary

_RANDOM_TOKENS = 100
"""After so many, a sample is finished the short way."""
_CLOSING = 0.3
"""The chance, at each token of free text, of a step towards the end."""
_FEW = 64
"""More options than this are taken for free text."""


@dataclass(frozen=True)
class Sizes:
    bytes: int
    rules: int
    states: int
    edges: int
    masks: int
    """The rows that were worked out ahead."""

    @classmethod
    def of(cls, tables: Tables) -> Sizes:
        automaton, rows = tables.automaton, tables.stored
        return cls(
            bytes=sum(array.nbytes for array in (*automaton, *rows)),
            rules=len(automaton.rules) - ROOT_RULE,
            states=int(automaton.rules["size"][ROOT_RULE:].sum()),
            edges=len(automaton.edges),
            masks=len(rows.rows) - 1,
        )


@dataclass(frozen=True)
class Survey:
    name: str
    kind: str
    sizes: Sizes
    lists: list[str]
    min_tokens: int
    shortest: str
    samples: list[str]


@dataclass(frozen=True)
class Draws:
    samples: int
    seed: int


class Surveyor:
    """Samples need no model: tokens are drawn evenly, in free text from those of plain ASCII."""

    def __init__(self, vocabulary: Vocabulary, draws: Draws) -> None:
        self._vocabulary, self._draws = vocabulary, draws
        texts = vocabulary.token_bytes
        self._is_plain = np.array([it.isascii() and it.decode().isprintable() for it in texts])

    def survey(self, name: str, grammar: Grammar) -> Survey:
        tables = compiled_for(grammar, self._vocabulary).tables
        rng, samples = random.Random(self._draws.seed), []
        for _ in range(self._draws.samples):
            with suppress(GrammarError):  # the walk took a branch that is too long to finish
                samples.append(self._answer(tables, rng, _RANDOM_TOKENS))
        return Survey(
            name=name,
            kind=type(grammar.spec).__name__,
            sizes=Sizes.of(tables),
            lists=sorted(grammar.lists),
            min_tokens=grammar.min_tokens,
            shortest=self._answer(tables, rng, 0),
            samples=samples,
        )

    def _answer(self, tables: Tables, rng: random.Random, steps: int) -> str:
        matcher, tokens = Matcher(Parse(tables)), []
        for _ in range(steps):
            options = self._options(matcher)
            is_closing = rng.random() < _CLOSING and (len(options) > _FEW or matcher.is_accepting)
            if is_closing:
                options = witness_of(matcher)[:1]
            if not options:
                break
            tokens.append(options[int(rng.random() * len(options))])
            matcher.advance(tokens[-1])
        texts = self._vocabulary.token_bytes
        return b"".join(texts[token] for token in tokens + witness_of(matcher)).decode()

    def _options(self, matcher: Matcher) -> list[int]:
        size = len(self._vocabulary)
        mask = np.zeros(-(-size // 32), np.int32)
        matcher.fill_mask(mask)
        allowed = np.unpackbits(mask.view(np.uint8), count=size, bitorder="little").view(bool)
        allowed[list(self._vocabulary.end_tokens)] = False
        plain = allowed & self._is_plain
        options: list[int] = np.flatnonzero(plain if plain.sum() > _FEW else allowed).tolist()
        return options
