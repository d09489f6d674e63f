"""An expression as a nondeterministic automaton.

Invariant: building an expression from a node adds no edge into that node, so alternatives can
share their start, and loops and joins get nodes of their own.
"""

from collections.abc import Callable

from edge_automata import ir
from edge_automata.automaton.algebra import Dfa
from edge_automata.automaton.work import Work

Rewrite = Callable[[ir.Expr], ir.Expr | Dfa]
"""Turns a call, a token, an intersection or a complement into symbols or an automaton. It may
replace a repeat too, or give it back to be unrolled."""

_NODE_STEPS = 8


class Nfa:
    def __init__(self, expr: ir.Expr, rewrite: Rewrite, work: Work) -> None:
        self.edges: list[list[tuple[int, int, int]]] = []  # per node: (low, high, target)
        self.skips: list[list[int]] = []  # per node: the nodes reached on no symbol
        self.ticks: set[int] = set()  # the nodes that tick when they are reached
        self._rewrite = rewrite
        self._work = work
        self._paid_literals: set[int] = set()
        self.final = self._build(expr, self._node())

    def _node(self, after: int | None = None) -> int:
        self._work.spend(_NODE_STEPS)
        node = len(self.edges)
        self.edges.append([])
        self.skips.append([])
        if after is not None:
            self.skips[after].append(node)
        return node

    def _build(self, expr: ir.Expr | Dfa, start: int) -> int:
        """Adds the paths of `expr` from `start`, and returns the node where they end."""
        self._work.spend(1)
        match expr:
            case ir.Text():
                return self._text(expr, start)
            case ir.Chars(ranges):
                self._work.spend(len(ranges))
                end = self._node()
                self.edges[start].extend((low, high, end) for low, high in ranges)
                return end
            case ir.Seq(items):
                for item in items:
                    start = self._build(item, start)
                return start
            case ir.Alt(items):
                end = self._node()
                for item in items:
                    self.skips[self._build(item, start)].append(end)
                return end
            case ir.Tick():
                end = self._node(after=start)
                self.ticks.add(end)
                return end
            case ir.Graph():
                return self._graph(expr, start)
            case Dfa():
                return self._automaton(expr, start)
        rewritten = self._rewrite(expr)
        if isinstance(rewritten, ir.Repeat):
            return self._unroll(rewritten, start)
        return self._build(rewritten, start)

    def _text(self, literal: ir.Text, start: int) -> int:
        if id(literal) not in self._paid_literals:
            self._paid_literals.add(id(literal))
            self._work.allow_literal(len(literal.text))
        for symbol in map(ord, literal.text):
            end = self._node()
            self.edges[start].append((symbol, symbol, end))
            start = end
        return start

    def _unroll(self, repeat: ir.Repeat, start: int) -> int:
        end = self._node()
        if repeat.most is None:
            for _ in range(repeat.least - 1):
                start = self._build(repeat.item, start)
            loop = self._node(after=start)
            self.skips[self._build(repeat.item, loop)] += (loop, end)
            if repeat.least == 0:
                self.skips[start].append(end)
        elif repeat.least <= repeat.most:
            for done in range(repeat.most):
                if done >= repeat.least:
                    self.skips[start].append(end)
                start = self._build(repeat.item, start)
            self.skips[start].append(end)
        return end

    def _graph(self, graph: ir.Graph, start: int) -> int:
        nodes = {0: self._node(after=start)}
        for source, label, target in graph.edges:
            for name in (source, target):
                if name not in nodes:
                    nodes[name] = self._node()
            self.skips[self._build(label, nodes[source])].append(nodes[target])
        end = self._node()
        for name in graph.finals:
            if name in nodes:
                self.skips[nodes[name]].append(end)
        return end

    def _automaton(self, dfa: Dfa, start: int) -> int:
        end = self._node()
        nodes = [self._node() for _ in dfa.edges]
        self.skips[start].append(nodes[0])
        for node, edges, final in zip(nodes, dfa.edges, dfa.finals, strict=True):
            self._work.spend(len(edges))
            self.edges[node] = [(low, high, nodes[target]) for low, high, target, _ in edges]
            if final:
                self.skips[node].append(end)
        return end
