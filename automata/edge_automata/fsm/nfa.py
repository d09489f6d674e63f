"""Thompson's construction: turns an IR expression into an NFA.

The NFA has *nodes* and *arcs*, to tell them from the states and edges of a DFA.

Invariant: building an expression from a node adds no arc into that node. So alternatives can share
their start node, while loops and joins need new nodes.
"""

from array import array
from collections.abc import Callable

import numpy as np

from edge_automata import ir
from edge_automata.fsm.compile_budget import CompileBudget
from edge_automata.fsm.dfa import Dfa
from edge_automata.jit.arrays import Records, record

Rewrite = Callable[[ir.Expr], ir.Expr | Dfa]
"""Replaces a call, token, intersection or complement with symbols or a DFA.

It also gets each repeat, which it may replace or return unchanged to have it unrolled.
"""

EPSILON, TICK = -1, -2
"""The labels of arcs that consume no symbol. A TICK arc also adds one to the rule's counter."""

_ARC = record("source", "low", "high", "target")
_NODE_STEPS = 8
_MAX_UNCHARGED_STEPS = 2_000


class ExprNfa:
    """The NFA of one expression. It starts at node 0 and accepts at node `final`."""

    def __init__(self, expr: ir.Expr, rewrite: Rewrite, budget: CompileBudget) -> None:
        self.size = 1
        self._arcs: list[int] = []  # flattened `_ARC` records
        self._rewrite = rewrite
        self._budget = budget
        self._literals: set[int] = set()
        self._uncharged = self._literal_length = 0
        self.final = self._build(expr, 0)
        self._charge()

    def get_arcs(self) -> Records:
        return np.frombuffer(array("i", self._arcs), _ARC)

    def _charge(self) -> None:
        self._budget.allow_literal(self._literal_length)
        self._budget.spend(self._uncharged)
        self._uncharged = self._literal_length = 0

    def _add_nodes(self, count: int = 1) -> int:
        """Adds `count` nodes and returns the first."""
        self._uncharged += _NODE_STEPS * count
        self.size += count
        return self.size - count

    def _add_epsilon(self, source: int, target: int, kind: int = EPSILON) -> int:
        self._arcs += (source, kind, kind, target)
        return target

    def _build(self, expr: ir.Expr | Dfa, start: int) -> int:
        """Adds the paths of `expr` from `start`, and returns the node where they end."""
        self._uncharged += 1
        if self._uncharged > _MAX_UNCHARGED_STEPS:
            self._charge()
        # A `match` statement with class patterns would double the time that this takes.
        if type(expr) is ir.Text:
            return self._add_text(expr, start) if expr.text else start
        if type(expr) is ir.Seq:
            for item in expr.items:
                start = self._build(item, start)
            return start
        if type(expr) is ir.Chars:
            self._uncharged += len(expr.ranges)
            end = self._add_nodes()
            for low, high in expr.ranges:
                self._arcs += (start, low, high, end)
            return end
        if type(expr) is ir.Alt:
            end = self._add_nodes()
            for item in expr.items:
                self._add_epsilon(self._build(item, start), end)
            return end
        if type(expr) is ir.Tick:
            return self._add_epsilon(start, self._add_nodes(), TICK)
        if type(expr) is ir.Graph:
            return self._add_graph(expr, start)
        if isinstance(expr, Dfa):
            return self._add_dfa(expr, start)
        rewritten = self._rewrite(expr)
        if type(rewritten) is ir.Repeat:
            return self._unroll(rewritten, start)
        return self._build(rewritten, start)

    def _add_text(self, literal: ir.Text, start: int) -> int:
        if id(literal) not in self._literals:
            self._literals.add(id(literal))
            self._literal_length += len(literal.text)
        for end, symbol in enumerate(map(ord, literal.text), self._add_nodes(len(literal.text))):
            self._arcs += (start, symbol, symbol, end)
            start = end
        return start

    def _unroll(self, repeat: ir.Repeat, start: int) -> int:
        end = self._add_nodes()
        if repeat.most is None:
            for _ in range(repeat.least - 1):
                start = self._build(repeat.item, start)
            loop = self._add_epsilon(start, self._add_nodes())
            after = self._build(repeat.item, loop)
            self._add_epsilon(after, loop)
            self._add_epsilon(after, end)
            if repeat.least == 0:
                self._add_epsilon(start, end)
        elif repeat.least <= repeat.most:
            for done in range(repeat.most):
                if done >= repeat.least:
                    self._add_epsilon(start, end)
                start = self._build(repeat.item, start)
            self._add_epsilon(start, end)
        return end

    def _add_graph(self, graph: ir.Graph, start: int) -> int:
        nodes = {0: self._add_epsilon(start, self._add_nodes())}
        for source, label, target in graph.edges:
            for name in (source, target):
                if name not in nodes:
                    nodes[name] = self._add_nodes()
            self._add_epsilon(self._build(label, nodes[source]), nodes[target])
        end = self._add_nodes()
        for name in graph.finals:
            if name in nodes:
                self._add_epsilon(nodes[name], end)
        return end

    def _add_dfa(self, dfa: Dfa, start: int) -> int:
        end = self._add_nodes()
        first = self._add_epsilon(start, self._add_nodes(dfa.state_count))
        for node, (edges, final) in enumerate(zip(dfa.edges, dfa.finals, strict=True), first):
            self._uncharged += len(edges)
            for low, high, target, _ in edges:
                self._arcs += (node, low, high, first + target)
            if final:
                self._add_epsilon(node, end)
        return end
