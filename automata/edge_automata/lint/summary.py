"""Summarizes a grammar: the sizes of its tables, its shortest answer and random samples."""

from __future__ import annotations

import random
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from edge_automata.errors import GrammarError
from edge_automata.grammar import Grammar
from edge_automata.kernels.layout import ROOT_RULE
from edge_automata.matcher import Matcher, find_witness
from edge_automata.parse import Parse
from edge_automata.tables.tables import Tables
from edge_automata.vocabulary import Vocabulary

_MAX_RANDOM_TOKENS = 100
"""After this many random tokens, a sample is finished in the shortest way."""
_CLOSING_CHANCE = 0.3
"""The probability, at each token of free text, of taking a step towards the end."""
_FREE_TEXT_TOKENS = 64
"""A position that allows more tokens than this is treated as free text."""


@dataclass(frozen=True)
class TableSizes:
    bytes: int
    rules: int
    states: int
    edges: int
    masks: int
    """The number of precomputed masks."""

    @classmethod
    def measure(cls, tables: Tables) -> TableSizes:
        automaton, rows = tables.automaton, tables.stored
        return cls(
            bytes=sum(array.nbytes for array in (*automaton, *rows)),
            rules=len(automaton.rules) - ROOT_RULE,
            states=int(automaton.rules["size"][ROOT_RULE:].sum()),
            edges=len(automaton.edges),
            masks=len(rows.rows) - 1,
        )


@dataclass(frozen=True)
class GrammarSummary:
    name: str
    kind: str
    sizes: TableSizes
    lists: list[str]
    min_tokens: int
    shortest: str
    samples: list[str]


@dataclass(frozen=True)
class SampleOptions:
    samples: int
    seed: int


class GrammarSummarizer:
    """Samples without a model: allowed tokens are equally likely, and free text is plain ASCII."""

    def __init__(self, vocabulary: Vocabulary, options: SampleOptions) -> None:
        self._vocabulary, self._options = vocabulary, options
        texts = vocabulary.token_bytes
        self._is_ascii = np.array([it.isascii() and it.decode().isprintable() for it in texts])

    def summarize(self, name: str, grammar: Grammar) -> GrammarSummary:
        tables = grammar.adapt_to(self._vocabulary).tables
        rng, samples = random.Random(self._options.seed), []
        for _ in range(self._options.samples):
            with suppress(GrammarError):  # the walk took a branch that is too long to finish
                samples.append(self._sample(tables, rng, _MAX_RANDOM_TOKENS))
        return GrammarSummary(
            name=name,
            kind=type(grammar.spec).__name__,
            sizes=TableSizes.measure(tables),
            lists=sorted(grammar.lists),
            min_tokens=grammar.min_tokens,
            shortest=self._sample(tables, rng, 0),
            samples=samples,
        )

    def _sample(self, tables: Tables, rng: random.Random, steps: int) -> str:
        """Takes up to `steps` random tokens, then finishes the answer in the shortest way."""
        matcher, tokens = Matcher(Parse(tables)), []
        for _ in range(steps):
            allowed_tokens = self._list_allowed(matcher)
            is_closing = rng.random() < _CLOSING_CHANCE and (
                len(allowed_tokens) > _FREE_TEXT_TOKENS or matcher.is_accepting
            )
            if is_closing:
                allowed_tokens = find_witness(matcher)[:1]
            if not allowed_tokens:
                break
            tokens.append(allowed_tokens[int(rng.random() * len(allowed_tokens))])
            matcher.advance(tokens[-1])
        texts = self._vocabulary.token_bytes
        return b"".join(texts[token] for token in tokens + find_witness(matcher)).decode()

    def _list_allowed(self, matcher: Matcher) -> list[int]:
        size = len(self._vocabulary)
        mask = np.zeros(-(-size // 32), np.int32)
        matcher.fill_mask(mask)
        allowed = np.unpackbits(mask.view(np.uint8), count=size, bitorder="little").view(bool)
        allowed[list(self._vocabulary.end_tokens)] = False
        allowed_ascii = allowed & self._is_ascii
        if allowed_ascii.sum() > _FREE_TEXT_TOKENS:
            allowed = allowed_ascii
        tokens: list[int] = np.flatnonzero(allowed).tolist()
        return tokens
