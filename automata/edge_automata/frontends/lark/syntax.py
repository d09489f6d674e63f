"""The syntax tree of a Lark grammar. A `place` is "line N, column M"."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from edge_automata.frontends.specs import JsonSchema


@dataclass(frozen=True)
class Name:
    """A rule, a terminal, a template with its `arguments`, or a template's parameter."""

    text: str
    arguments: tuple[Item, ...]
    place: str = field(compare=False)


@dataclass(frozen=True)
class String:
    text: str
    place: str = field(compare=False)


@dataclass(frozen=True)
class Pattern:
    """A regex. A range such as `"a".."z"`, and a string that ignores case, also become one."""

    text: str
    flags: str
    place: str = field(compare=False)


@dataclass(frozen=True)
class Substring:
    """Any run of consecutive `chunks`, which is what llguidance's `%regex` describes."""

    chunks: tuple[str, ...]
    place: str = field(compare=False)


@dataclass(frozen=True)
class SpecialToken:
    text: str
    place: str


@dataclass(frozen=True, eq=False)
class InlineSchema:
    spec: JsonSchema
    place: str


@dataclass(frozen=True)
class Operation:
    """A sequence, a union, an intersection, or the complement of one item."""

    operator: Literal["", "|", "&", "~"]
    items: tuple[Item, ...]
    place: str = field(compare=False)


@dataclass(frozen=True)
class Repetition:
    item: Item
    least: int
    most: int | None
    place: str = field(compare=False)


Item = Name | String | Pattern | Substring | SpecialToken | InlineSchema | Operation | Repetition


@dataclass(frozen=True)
class Definition:
    body: Item
    place: str
    parameters: tuple[str, ...] = ()
    is_lazy: bool = False
    """Whether this rule is one terminal, which ends at its first match."""


@dataclass
class LarkGrammar:
    definitions: dict[str, Definition] = field(default_factory=dict)
    ignored: list[Item] = field(default_factory=list)
    ignore_once: bool = False
    schemas: list[InlineSchema] = field(default_factory=list)


def is_terminal_name(name: str) -> bool:
    return name.lstrip("_")[:1].isupper()
