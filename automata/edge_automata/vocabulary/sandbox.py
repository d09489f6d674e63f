"""Jinja's sandbox with limits on time and memory, because a chat template is untrusted code.

Each value that a template creates or prints, and each loop iteration, is charged to a budget for
the rendering. An operation whose result can be far larger than its operands is checked before it
runs.
"""

import functools
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, MappingView, Sized
from contextvars import ContextVar
from dataclasses import dataclass
from types import GeneratorType
from typing import Any

from jinja2 import Template, nodes
from jinja2.exceptions import SecurityError
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace
from jinja2.visitor import NodeTransformer

MAX_SOURCE_CHARACTERS = 256 << 10
MAX_CHARACTERS = 64 << 20
"""The total size of one rendering's values. Each value and iteration adds `_ITEM_COST`."""
MAX_SECONDS = 5.0
"""The thread's CPU time for one rendering, which does not depend on the machine's load."""

_ITEM_COST = 64
_MAX_INTEGER_BITS = 1 << 16
_PADDING = {"center", "ljust", "rjust", "to_bytes", "zfill"}
_INSERTING = {"batch", "expandtabs", "indent", "join", "slice", "translate", "urlize", "wordwrap"}
_FORMATTING = {"%", "format", "format_map"}


class _BoundedTemplate(Template):
    def render(self, *args: Any, **kwargs: Any) -> str:
        _start_budget()
        return super().render(*args, **kwargs)


class BoundedEnvironment(ImmutableSandboxedEnvironment):
    """A sandbox whose templates raise SecurityError when they exceed a limit."""

    intercepted_binops = frozenset({"+", "*", "**", "%"})
    template_class = _BoundedTemplate

    def from_string(self, source: Any, *args: Any, **kwargs: Any) -> Template:
        if len(source) > MAX_SOURCE_CHARACTERS:
            raise SecurityError(f"it is longer than {MAX_SOURCE_CHARACTERS:,} characters")
        _start_budget()  # Jinja evaluates constant expressions while it compiles
        self.globals.pop("lipsum", None)
        self.globals["namespace"] = _OpaqueNamespace
        self.filters = {name: _wrap_filter(name, each) for name, each in self.filters.items()}
        self.filters |= {"_charge": _charge, "_charge_iterations": _charge_iterations}
        tree = _ChargeInserter().visit(self.parse(source)).set_environment(self)
        return super().from_string(tree, *args, **kwargs)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        _check_result_size(operator, [left, right])
        return _charge(super().call_binop(context, operator, left, right))

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        method = getattr(function, "__wrapped__", function)  # the sandbox wraps `str.format`
        name = getattr(method, "__name__", "")
        if isinstance(owner := getattr(method, "__self__", None), str | bytes | int):
            args = _expand_generators(args)
            given = [value for key, value in kwargs.items() if not key.startswith("_")]
            _check_result_size(name, [owner, *args, *given])
        return _charge(super().call(context, function, *args, **kwargs))


class _OpaqueNamespace(Namespace):
    def __repr__(self) -> str:
        return "<Namespace>"  # its contents are not charged, so they must not be printed


class _ChargeInserter(NodeTransformer):
    """Rewrites a template's syntax tree to charge for its output, loops, literals and slices."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        node = super().generic_visit(node)
        if isinstance(node, nodes.For):
            node.iter = _apply_filter(node.iter, "_charge_iterations")
        elif isinstance(node, nodes.Output | nodes.Concat):
            node.nodes = [_apply_filter(part, "_charge") for part in node.nodes]
        elif isinstance(node, nodes.Expr) and (
            isinstance(node, nodes.List | nodes.Dict)
            or (isinstance(node, nodes.Tuple) and node.ctx == "load")
            or (isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Slice))
        ):
            return _apply_filter(node, "_charge")
        return node


def _apply_filter(node: nodes.Node, name: str) -> nodes.Expr:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)


def _wrap_filter(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Returns a filter that checks the budget before it runs, and charges for its result."""
    skipped = int(hasattr(function, "jinja_pass_arg"))  # the environment or the context

    @functools.wraps(function)
    def call_filter(*args: Any, **kwargs: Any) -> Any:
        args = _expand_generators(args)
        _check_result_size(name, [*args[skipped:], *kwargs.values()])
        return _charge(function(*args, **kwargs))

    return call_filter


def _expand_generators(values: tuple[Any, ...]) -> tuple[Any, ...]:
    """Turns generators into lists, so that their size is known."""
    return tuple(list(_charge_iterations(v)) if isinstance(v, GeneratorType) else v for v in values)


@dataclass
class _RenderBudget:
    characters: int
    deadline: float


_BUDGET: ContextVar[_RenderBudget] = ContextVar("budget")


def _start_budget() -> None:
    _BUDGET.set(_RenderBudget(MAX_CHARACTERS, time.thread_time() + MAX_SECONDS))


def _charge(value: Any) -> Any:
    """Subtracts the size of `value` from the budget, and returns the value."""
    size = _estimate_size(value)
    _check_budget(size)
    _BUDGET.get().characters -= size
    return value


def _charge_iterations(items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        _charge(None)
        yield item


def _check_result_size(name: str, operands: list[Any]) -> None:
    """Raises if the result of an operator, method or filter might exceed the budget."""
    _check_budget(_bound_result_size(name, operands))


def _check_budget(characters: int) -> None:
    budget = _BUDGET.get()
    if characters > budget.characters:
        raise SecurityError(f"it produces over {MAX_CHARACTERS:,} characters")
    if time.thread_time() > budget.deadline:
        raise SecurityError(f"it runs for over {MAX_SECONDS:g} seconds")


def _estimate_size(value: Any) -> int:
    """Returns roughly the length of the value's text. Counting stops at `MAX_CHARACTERS`."""
    size, pending = _ITEM_COST, [value]
    while pending and size <= MAX_CHARACTERS:
        value = pending.pop()
        if isinstance(value, str | bytes):
            size += len(value)
        elif isinstance(value, int):
            size += value.bit_length()
        elif isinstance(value, Mapping | list | tuple | MappingView):
            size += _ITEM_COST * len(value)
            pending += value.items() if isinstance(value, Mapping) else value  # type: ignore[arg-type]
    return size


def _get_magnitude(value: Any) -> int:
    """Returns the absolute value of an integer, the length of a collection, or else 1."""
    return abs(value) if isinstance(value, int) else len(value) if isinstance(value, Sized) else 1


def _bound_result_size(name: str, operands: list[Any]) -> int:
    """Returns an upper bound on the result's size, or 0 if it is about that of the operands."""
    subject, *rest = operands
    widest = max(map(_get_magnitude, rest), default=0)
    if name == "round":
        name, subject = "**", 10
    if name in ("*", "**") and all(isinstance(value, int) for value in (subject, *rest[:1])):
        bits = subject.bit_length() * widest if name == "**" else (subject * widest).bit_length()
        return 0 if bits <= _MAX_INTEGER_BITS else MAX_CHARACTERS + 1
    if name in _PADDING:
        return widest
    if name == "*" or name in _INSERTING:
        return _get_magnitude(subject) * widest
    if name == "tojson":
        return _estimate_size(subject) // _ITEM_COST * widest
    if name == "replace" and len(rest) > 1:
        return str(subject).count(str(rest[0])) * _estimate_size(rest[1])
    if name in _FORMATTING and not isinstance(subject, int | float):
        text = str(subject)
        has_given_widths = "*" in text or re.search(r"\{[^{}:]*:[^{}]*\{", text)
        widths = re.findall(r"[1-9]\d{0,11}", f"{text} {rest}" if has_given_widths else text)
        return (text.count("%") + text.count("{")) * max([_estimate_size(rest), *map(int, widths)])
    return 0
