"""A spec as JSON: what a stored grammar embeds, and what an engine knows a spec by."""

import json
from dataclasses import fields
from typing import Any

from edge_automata.errors import GrammarError
from edge_automata.limits import LIMITS
from edge_automata.specs import Choice, Gbnf, JsonSchema, Regex, Spec, Template, Tools, Xml

_KINDS: dict[str, type[Spec]] = {
    "json_schema": JsonSchema,
    "regex": Regex,
    "choice": Choice,
    "gbnf": Gbnf,
    "xml": Xml,
    "tools": Tools,
    "template": Template,
}


def dump_spec(spec: Spec) -> bytes:
    """The source and its options, as a stored grammar embeds them. Key order is meaning here."""
    if not isinstance(spec, Choice | Tools):
        return _dump(spec)
    if "_dump" not in vars(spec):  # these two can be large, and share no data with their maker
        vars(spec)["_dump"] = _dump(spec)
    dumped: bytes = vars(spec)["_dump"]
    return dumped


def _dump(spec: Spec) -> bytes:
    try:
        return json.dumps(_record(spec), separators=(",", ":")).encode()
    except (TypeError, ValueError) as error:
        raise GrammarError(f"the schema is not plain JSON data: {error}") from None
    except RecursionError:
        raise GrammarError(f"the schema nests over {LIMITS.nesting} levels; flatten it") from None


def load_spec(dumped: bytes) -> Spec:
    try:
        return _from_record(json.loads(dumped))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise GrammarError(
            "the source that the grammar embeds is damaged, or of a later release; compile it again"
        ) from error


def _record(spec: Spec) -> dict[str, Any]:
    kind = next(name for name, form in _KINDS.items() if isinstance(spec, form))
    record = {"kind": kind, **{field.name: getattr(spec, field.name) for field in fields(spec)}}
    if isinstance(spec, Template):
        record["slots"] = {name: _record(slot) for name, slot in spec.slots.items()}
    return record


def _from_record(record: dict[str, Any]) -> Spec:
    if "slots" in record:
        record["slots"] = {name: _from_record(slot) for name, slot in record["slots"].items()}
    spec: Spec = _KINDS[record.pop("kind")](**record)
    return spec
