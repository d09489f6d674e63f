"""Converts specs to and from JSON, which is stored in grammar files and used as a cache key."""

import json
from dataclasses import fields
from typing import Any

from edge_automata.errors import GrammarError
from edge_automata.frontends.specs.classes import (
    Choice,
    Gbnf,
    JsonSchema,
    Lark,
    Regex,
    Spec,
    Template,
    Tools,
    Xml,
)
from edge_automata.limits import LIMITS

_KINDS: dict[str, type[Spec]] = {
    "json_schema": JsonSchema,
    "regex": Regex,
    "choice": Choice,
    "gbnf": Gbnf,
    "lark": Lark,
    "xml": Xml,
    "tools": Tools,
    "template": Template,
}


def dump_spec(spec: Spec) -> bytes:
    """Returns a spec as JSON, without its Pydantic classes. Key order matters and is kept."""
    if not isinstance(spec, Choice | Tools):
        return _dump(spec)
    if "_dump" not in vars(spec):  # cached: these can be large, and they copy their input
        vars(spec)["_dump"] = _dump(spec)
    dumped: bytes = vars(spec)["_dump"]
    return dumped


def _dump(spec: Spec) -> bytes:
    try:
        return json.dumps(_to_record(spec), separators=(",", ":")).encode()
    except (TypeError, ValueError) as error:
        raise GrammarError(f"the schema is not plain JSON data: {error}") from None
    except RecursionError:
        raise GrammarError(f"the schema nests over {LIMITS.nesting} levels; flatten it") from None


def load_spec(dumped: bytes) -> Spec:
    """Rebuilds a spec from the output of `dump_spec`."""
    try:
        return _from_record(json.loads(dumped))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise GrammarError(
            "the grammar's embedded source is damaged, or from a later release; compile it again"
        ) from error


def _to_record(spec: Spec) -> dict[str, Any]:
    kind = next(name for name, cls in _KINDS.items() if isinstance(spec, cls))
    arguments = {field.name: getattr(spec, field.name) for field in fields(spec) if field.init}
    record = {"kind": kind, **arguments}
    if isinstance(spec, Template):
        record["slots"] = {name: _to_record(slot) for name, slot in spec.slots.items()}
    return record


def _from_record(record: dict[str, Any]) -> Spec:
    if "slots" in record:
        record["slots"] = {name: _from_record(slot) for name, slot in record["slots"].items()}
    spec: Spec = _KINDS[record.pop("kind")](**record)
    return spec
