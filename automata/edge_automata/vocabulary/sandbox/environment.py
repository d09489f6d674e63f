"""Routes every value that a template makes or prints, and every turn of a loop, to its budget."""

import functools
from collections.abc import Callable
from types import GeneratorType
from typing import Any

from jinja2 import Template, nodes
from jinja2.exceptions import SecurityError
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace
from jinja2.visitor import NodeTransformer

from edge_automata.vocabulary.sandbox import budget

MAX_SOURCE_CHARACTERS = 256 << 10


class _Template(Template):
    def render(self, *args: Any, **kwargs: Any) -> str:
        budget.start()
        return super().render(*args, **kwargs)


class BoundedEnvironment(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"+", "*", "**", "%"})
    template_class = _Template

    def from_string(self, source: Any, *args: Any, **kwargs: Any) -> Template:
        if len(source) > MAX_SOURCE_CHARACTERS:
            raise SecurityError(f"it is longer than {MAX_SOURCE_CHARACTERS:,} characters")
        budget.start()  # Jinja works out constant expressions as it compiles
        self.globals.pop("lipsum", None)
        self.globals["namespace"] = _Namespace
        self.filters = {name: _bounded(name, each) for name, each in self.filters.items()}
        self.filters |= {"_charged": budget.charged, "_turns": budget.turns}
        tree = _Charging().visit(self.parse(source)).set_environment(self)
        return super().from_string(tree, *args, **kwargs)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        budget.foresee(operator, [left, right])
        return budget.charged(super().call_binop(context, operator, left, right))

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        method = getattr(function, "__wrapped__", function)  # the sandbox wraps `str.format`
        name = getattr(method, "__name__", "")
        if isinstance(owner := getattr(method, "__self__", None), str | bytes | int):
            args = _listed(args)
            given = [value for key, value in kwargs.items() if not key.startswith("_")]
            budget.foresee(name, [owner, *args, *given])
        return budget.charged(super().call(context, function, *args, **kwargs))


class _Namespace(Namespace):
    def __repr__(self) -> str:
        return "<Namespace>"  # what it holds is not part of its size


class _Charging(NodeTransformer):
    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        node = super().generic_visit(node)
        if isinstance(node, nodes.For):
            node.iter = _filtered(node.iter, "_turns")
        elif isinstance(node, nodes.Output | nodes.Concat):
            node.nodes = [_filtered(part, "_charged") for part in node.nodes]
        elif isinstance(node, nodes.Expr) and (
            isinstance(node, nodes.List | nodes.Dict)
            or (isinstance(node, nodes.Tuple) and node.ctx == "load")
            or (isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Slice))
        ):
            return _filtered(node, "_charged")
        return node


def _filtered(node: nodes.Node, name: str) -> nodes.Expr:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)


def _bounded(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    skipped = int(hasattr(function, "jinja_pass_arg"))  # the environment or the context

    @functools.wraps(function)
    def bounded(*args: Any, **kwargs: Any) -> Any:
        args = _listed(args)
        budget.foresee(name, [*args[skipped:], *kwargs.values()])
        return budget.charged(function(*args, **kwargs))

    return bounded


def _listed(values: tuple[Any, ...]) -> tuple[Any, ...]:
    """A generator has no size until it has run."""
    return tuple(list(budget.turns(v)) if isinstance(v, GeneratorType) else v for v in values)
