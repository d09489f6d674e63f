"""The syntaxes in which models write JSON data: JSON itself, and those of some call formats.

The schema front end, the slots and the engine's parser and writer all follow these tables, so they
agree on every spelling.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from edge_automata import roles
from edge_automata.frontends.argument_types import ALL_TYPES, ArgumentTypes, Types, get_type


@dataclass(frozen=True, eq=False)
class Quoting:
    """One way to write a string: its characters between two copies of `quote`."""

    quote: str
    role: str
    escapes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The spellings of each character that has an escape, the usual one first."""
    forbidden: str = ""
    """In a quoting without escapes, the text that ends a string and so cannot be in one."""

    def can_write(self, text: str) -> bool:
        return not (self.forbidden and self.forbidden in text)

    def escape(self, text: str) -> str:
        return text.translate(self._usual)

    def write(self, text: str) -> str:
        return self.quote + self.escape(text) + self.quote

    @cached_property
    def _usual(self) -> dict[int, str]:
        return {ord(char): spellings[0] for char, spellings in self.escapes.items()}


DOUBLE_QUOTES = Quoting(
    '"', roles.JSON, {char: (json.dumps(char)[1:-1],) for char in [*map(chr, range(32)), *'"\\']}
)
SINGLE_QUOTES = Quoting(
    "'",
    roles.PYTHON,
    {
        "\\": ("\\\\",),
        "'": ("\\'",),
        "\n": ("\\n",),
        "\r": ("\\r",),
        "\t": ("\t", "\\t"),
        '"': ('"', '\\"'),
    },
)
ESCAPE_TOKENS = Quoting("<escape>", roles.TEXT, forbidden="<escape>")
OWN_LINES = Quoting("\n", roles.TEXT, forbidden="</parameter>")


def find_quoting(first_symbol: int) -> Quoting:
    """Returns the quoting of the strings that start with a byte, or with a control token."""
    quotings = (DOUBLE_QUOTES, SINGLE_QUOTES, OWN_LINES)
    return next((it for it in quotings if ord(it.quote) == first_symbol), ESCAPE_TOKENS)


_JSON_LITERALS = {"true": ("true",), "false": ("false",), "null": ("null",)}
_PYTHON_LITERALS = {
    "true": ("True", "true"),
    "false": ("False", "false"),
    "null": ("None", "null"),
}
_NON_STRINGS = re.compile(
    r"(?P<null>None|null)|(?P<boolean>[Tt]rue|[Ff]alse)|(?P<array>\[.*)|(?P<object>\{.*)"
    r"|(?P<number>-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)",
    re.DOTALL,
)


@dataclass(frozen=True, eq=False)
class Syntax:
    """How an object and its values are written. The defaults are JSON's."""

    quotings: tuple[Quoting, ...] = (DOUBLE_QUOTES,)
    literals: Mapping[str, tuple[str, ...]] = field(default_factory=_JSON_LITERALS.copy)
    """The spellings of `true`, `false` and `null`. Here and in `quotings`, the usual is first."""
    opening: str = "{"
    closing: str = "}"
    comma: str = ", "
    before_key: str = ""
    after_key: str = ": "
    after_value: str = ""
    reserved: str = ""
    """The characters that a key cannot have. If there are any, keys have no quotes."""
    nests: bool = True
    """If false, the arrays and objects within the object are JSON."""
    sorts_keys: bool = False
    """Whether keys are in alphabetical order, and not in that of the schema."""

    @property
    def padding(self) -> str:
        """What stands on both sides of every value. Only the schema then tells a value's type."""
        return OWN_LINES.quote if OWN_LINES in self.quotings else ""

    def can_write_key(self, key: str) -> bool:
        return not self.reserved or (bool(key) and set(key).isdisjoint(self.reserved))

    def write_object(self, members: Mapping[str, Any], types: ArgumentTypes | None = None) -> str:
        """A key or value that the syntax cannot spell is written as JSON, which no grammar takes.

        So no text can pass for the syntax around it.
        """
        if self is JSON:
            return _dump(members)
        written = (
            self.before_key
            + (key if self.can_write_key(key) else _dump(key))
            + self.after_key
            + (self.write_value(value, types.get(key) if types else None) or _dump(value))
            + self.after_value
            for key, value in members.items()
        )
        return self.opening + self.comma.join(written) + self.closing

    def write_value(self, value: Any, types: Types | None = None) -> str | None:
        """Returns None for a value that would be read back as another, under those `types`."""
        if isinstance(value, str):
            bare, text = value, self.quotings[0].write(value)
            if not self.quotings[0].can_write(value):
                return None
        elif self.nests and isinstance(value, dict):
            return self.write_object(value)
        elif self.nests and isinstance(value, list):
            return f"[{self.comma.join(self.write_value(it) or _dump(it) for it in value)}]"
        else:
            bare = self.literals.get(as_json := _dump(value), (as_json,))[0]
            text = self.padding + bare + self.padding
        is_misread = (
            self.padding and types is not None and read_type(bare, types) != get_type(value)
        )
        return None if is_misread else text


JSON = Syntax()
PYTHON = Syntax(
    (SINGLE_QUOTES, DOUBLE_QUOTES),
    _PYTHON_LITERALS,
    opening="(",
    closing=")",
    after_key="=",
    reserved='"=(),\n',
    nests=False,
)
GEMMA = Syntax(
    (ESCAPE_TOKENS,),
    _JSON_LITERALS | {"null": _PYTHON_LITERALS["null"]},
    comma=",",
    after_key=":",
    reserved='":{},<\n',
    sorts_keys=True,
)
XML = Syntax(
    (OWN_LINES,),
    _PYTHON_LITERALS,
    opening=">\n",
    closing="</function>",
    comma="",
    before_key="<parameter=",
    after_key=">",
    after_value="</parameter>\n",
    reserved='"<>\n',
    nests=False,
)


def read_type(text: str, types: Types = ALL_TYPES) -> str:
    """Returns the type of a value without quotes: a string, unless it looks like one of `types`."""
    match = _NON_STRINGS.fullmatch(text)
    return match.lastgroup if match and match.lastgroup and match.lastgroup in types else "string"


def _dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
