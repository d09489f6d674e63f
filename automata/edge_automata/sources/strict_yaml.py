"""Parses YAML to JSON values, following the core schema of YAML 1.2.

PyYAML's loaders follow YAML 1.1, where `no` is false, `12:30` is 750, a date is not a string and
`1e3` is not a number. So the values are built here, from the events of PyYAML's parser.
"""

import math
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from edge_automata.errors import GrammarError
from edge_automata.frontends.strict_json import MAX_DEPTH, TOO_DEEP, check_not_rounded, read_decimal
from edge_automata.limits import LIMITS
from edge_automata.places import locate_offset

_CONSTANTS = {"": None, "~": None} | {
    spelling: value
    for word, value in (("null", None), ("true", True), ("false", False))
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?[0-9]+|0x[0-9a-fA-F]+|0o[0-7]+")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|nan)", re.IGNORECASE)
_LEADING_ZERO = re.compile(r"[-+]?0[0-9]+")
_STRING_TAGS = ("!", "tag:yaml.org,2002:str")


@dataclass
class _YamlNode:
    value: Any
    size: int = 1
    """The size in characters, with every alias expanded."""
    depth: int = 0


def parse_yaml(text: str) -> Any:
    try:
        events = yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        return _YamlBuilder(events).read_document()
    except yaml.MarkedYAMLError as error:
        cause = ", ".join(filter(None, (error.context, error.problem)))
        raise GrammarError(
            f"is not YAML: {cause}. Check the indentation and quotes",
            _format_mark(error.problem_mark),
        ) from error
    except yaml.reader.ReaderError as error:
        offset = text.find(chr(error.character))
        raise GrammarError(
            "is not YAML: remove this control character", locate_offset(text, offset)
        ) from error


class _YamlBuilder:
    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, _YamlNode] = {}
        self._aliased = 0

    def read_document(self) -> Any:
        values = []
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                value = self._read_node(next(self._events), 0).value
                if value is not None:
                    values.append(value)
                if len(values) > 1:
                    raise _make_error(
                        "a second document starts here. Give it a file of its own", event
                    )
        if not values:
            raise GrammarError("holds no schema. Write one in it, or remove it")
        check_not_rounded(values[0])
        return values[0]

    def _read_node(self, event: Any, level: int) -> _YamlNode:
        if isinstance(event, yaml.AliasEvent):
            return self._read_alias(event, level)
        if event.tag is not None and not (
            isinstance(event, yaml.ScalarEvent) and event.tag in _STRING_TAGS
        ):
            raise _make_error(f"the tag {event.tag} is not supported. Remove it", event)
        if isinstance(event, yaml.ScalarEvent):
            node = _YamlNode(_read_scalar(event), len(event.value) + 1)
        elif level >= MAX_DEPTH:
            raise _make_error(TOO_DEEP, event)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = self._read_sequence(level + 1)
        else:
            node = self._read_mapping(level + 1)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _read_alias(self, event: Any, level: int) -> _YamlNode:
        node = self._anchors.get(event.anchor)
        if node is None:
            raise _make_error(
                f"*{event.anchor} is used before its anchor is defined. For recursion, use $ref",
                event,
            )
        self._aliased += node.size
        if self._aliased > LIMITS.aliased_characters:
            raise _make_error(
                f"aliases expand to more than {LIMITS.aliased_characters:,} characters. Use $ref",
                event,
            )
        if level + node.depth > MAX_DEPTH:
            raise _make_error(TOO_DEEP, event)
        return node

    def _read_sequence(self, level: int) -> _YamlNode:
        node = _YamlNode([], depth=1)
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            node.value.append(_add_child(node, self._read_node(event, level)))
        return node

    def _read_mapping(self, level: int) -> _YamlNode:
        node = _YamlNode({}, depth=1)
        written = set()
        while not isinstance(key := next(self._events), yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                raise _make_error("a key must be a string. Put it in quotes", key)
            if key.value in written:
                raise _make_error(f"the key {key.value!r} appears twice here. Remove one", key)
            written.add(key.value)
            node.size += len(key.value)
            value = _add_child(node, self._read_node(next(self._events), level))
            if key.value == "<<" and not key.style:
                _merge(node.value, value, key)
            else:
                # JSON has only string keys, so `200:` and `true:` are taken as they are written.
                node.value[key.value] = value
        return node


def _add_child(parent: _YamlNode, child: _YamlNode) -> Any:
    """Adds a child's size and depth to its parent's, and returns the child's value."""
    parent.size += child.size
    parent.depth = max(parent.depth, child.depth + 1)
    return child.value


def _merge(target: dict[str, Any], merged: Any, key: Any) -> None:
    for mapping in merged if isinstance(merged, list) else [merged]:
        if not isinstance(mapping, dict):
            raise _make_error("<< merges mappings only. For a key of that name, use quotes", key)
        for name, value in mapping.items():
            target.setdefault(name, value)


def _read_scalar(event: Any) -> Any:
    text = event.value
    if event.style or event.tag:
        return text
    if text in _CONSTANTS:
        return _CONSTANTS[text]
    if _LEADING_ZERO.fullmatch(text):
        raise _make_error(
            f"{text:.30} could be octal, decimal or a string. Drop the zero, or use quotes", event
        )
    is_decimal = _FLOAT.fullmatch(text)
    if _NOT_FINITE.fullmatch(text) or (is_decimal and not math.isfinite(float(text))):
        raise _make_not_finite_error(event)
    if not _INTEGER.fullmatch(text):
        return read_decimal(text) if is_decimal else text
    if (number := int(text, 0)).bit_length() > sys.float_info.max_exp:
        raise _make_not_finite_error(event)
    return number


def _make_not_finite_error(event: Any) -> GrammarError:
    return _make_error(f"{event.value:.30} is not a finite number. For a string, use quotes", event)


def _format_mark(mark: Any) -> str:
    return f"line {mark.line + 1}, column {mark.column + 1}" if mark else ""


def _make_error(reason: str, event: Any) -> GrammarError:
    return GrammarError(reason, _format_mark(event.start_mark))
