"""An expression as a nondeterministic automaton.

Invariant: building an expression from a node adds no edge into that node, so alternatives can
share their start, and loops and joins get nodes of their own.
"""

from array import array
from collections.abc import Callable

import numpy as np

from edge_automata import ir
from edge_automata.automaton.algebra import Dfa
from edge_automata.automaton.work import Work
from edge_automata.tables.layout import Records, record

Rewrite = Callable[[ir.Expr], ir.Expr | Dfa]
"""Turns a call, a token, an intersection or a complement into symbols or an automaton. It may
replace a repeat too, or give it back to be unrolled."""

SKIP, TICK = -1, -2
"""In place of an arc's symbols: it reads none, and the second kind ticks."""

_ARC = record("source", "low", "high", "target")
_NODE_STEPS = 8
_UNPAID_STEPS = 2_000


class Nfa:
    """Node 0 starts."""

    def __init__(self, expr: ir.Expr, rewrite: Rewrite, work: Work) -> None:
        self.size = 1
        self._arcs: list[int] = []  # the fields of each in a row
        self._rewrite = rewrite
        self._work = work
        self._literals: set[int] = set()
        self._unpaid = self._literal_length = 0
        self.final = self._build(expr, 0)
        self._pay()

    def arcs(self) -> Records:
        return np.frombuffer(array("i", self._arcs), _ARC)

    def _pay(self) -> None:
        self._work.allow_literal(self._literal_length)
        self._work.spend(self._unpaid)
        self._unpaid = self._literal_length = 0

    def _nodes(self, count: int = 1) -> int:
        """The first of some new nodes."""
        self._unpaid += _NODE_STEPS * count
        self.size += count
        return self.size - count

    def _skip(self, source: int, target: int, kind: int = SKIP) -> int:
        self._arcs += (source, kind, kind, target)
        return target

    def _build(self, expr: ir.Expr | Dfa, start: int) -> int:
        """Adds the paths of `expr` from `start`, and returns the node where they end."""
        self._unpaid += 1
        if self._unpaid > _UNPAID_STEPS:
            self._pay()
        # Class patterns of `match` would take as long as all the rest.
        if type(expr) is ir.Text:
            return self._text(expr, start) if expr.text else start
        if type(expr) is ir.Seq:
            for item in expr.items:
                start = self._build(item, start)
            return start
        if type(expr) is ir.Chars:
            self._unpaid += len(expr.ranges)
            end = self._nodes()
            for low, high in expr.ranges:
                self._arcs += (start, low, high, end)
            return end
        if type(expr) is ir.Alt:
            end = self._nodes()
            for item in expr.items:
                self._skip(self._build(item, start), end)
            return end
        if type(expr) is ir.Tick:
            return self._skip(start, self._nodes(), TICK)
        if type(expr) is ir.Graph:
            return self._graph(expr, start)
        if isinstance(expr, Dfa):
            return self._automaton(expr, start)
        rewritten = self._rewrite(expr)
        if type(rewritten) is ir.Repeat:
            return self._unroll(rewritten, start)
        return self._build(rewritten, start)

    def _text(self, literal: ir.Text, start: int) -> int:
        if id(literal) not in self._literals:
            self._literals.add(id(literal))
            self._literal_length += len(literal.text)
        for end, symbol in enumerate(map(ord, literal.text), self._nodes(len(literal.text))):
            self._arcs += (start, symbol, symbol, end)
            start = end
        return start

    def _unroll(self, repeat: ir.Repeat, start: int) -> int:
        end = self._nodes()
        if repeat.most is None:
            for _ in range(repeat.least - 1):
                start = self._build(repeat.item, start)
            loop = self._skip(start, self._nodes())
            after = self._build(repeat.item, loop)
            self._skip(after, loop)
            self._skip(after, end)
            if repeat.least == 0:
                self._skip(start, end)
        elif repeat.least <= repeat.most:
            for done in range(repeat.most):
                if done >= repeat.least:
                    self._skip(start, end)
                start = self._build(repeat.item, start)
            self._skip(start, end)
        return end

    def _graph(self, graph: ir.Graph, start: int) -> int:
        nodes = {0: self._skip(start, self._nodes())}
        for source, label, target in graph.edges:
            for name in (source, target):
                if name not in nodes:
                    nodes[name] = self._nodes()
            self._skip(self._build(label, nodes[source]), nodes[target])
        end = self._nodes()
        for name in graph.finals:
            if name in nodes:
                self._skip(nodes[name], end)
        return end

    def _automaton(self, dfa: Dfa, start: int) -> int:
        end = self._nodes()
        first = self._skip(start, self._nodes(dfa.state_count))
        for node, (edges, final) in enumerate(zip(dfa.edges, dfa.finals, strict=True), first):
            self._unpaid += len(edges)
            for low, high, target, _ in edges:
                self._arcs += (node, low, high, first + target)
            if final:
                self._skip(node, end)
        return end
