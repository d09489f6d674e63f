"""Finds schemas that would compile but constrain less than intended, such as through a typo."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from edge_automata.errors import GrammarError
from edge_automata.frontends.json_schema.document.keywords import describe
from edge_automata.frontends.json_schema.document.lookalikes import detect_lookalike
from edge_automata.frontends.json_schema.document.references import (
    SchemaDocument,
    Subschema,
    iter_subschemas,
)
from edge_automata.frontends.json_schema.document.typos import find_intended_keyword
from edge_automata.frontends.lark.parser import parse_lark
from edge_automata.frontends.specs import JsonSchema, Lark, Template, Tools
from edge_automata.frontends.specs.tool_definitions import select_tools
from edge_automata.frontends.template.syntax import parse_template
from edge_automata.limits import LIMITS
from edge_automata.places import join_pointer


def find_mistakes(spec: object) -> Iterator[GrammarError]:
    """Yields an error for each mistake in a JSON Schema, or in the schemas within a spec."""
    match spec:
        case JsonSchema(dict() as schema):
            yield from _check_schema(schema, schema)
        case Tools():
            for tool in select_tools(spec.tools, spec.tool_choice):
                # `check_tools` adds "type" to all parameters, so it does not prove a schema.
                root = {key: part for key, part in tool["parameters"].items() if key != "type"}
                yield from prefix_places(
                    f"tool {tool['name']}", _check_schema(tool["parameters"], root)
                )
        case Template():
            for slot in parse_template(spec).slots:
                yield from prefix_places(slot.owner, find_mistakes(slot.kind))
        case Lark(source):
            for inline in parse_lark(source).schemas:
                yield from prefix_places(inline.place, find_mistakes(inline.spec))


def prefix_places(owner: str, found: Iterator[GrammarError]) -> Iterator[GrammarError]:
    """Puts `owner`, such as "tool set_alarm", at the start of each error's location."""
    return (GrammarError(error.reason, f"{owner}, {error.place}") for error in found)


def _check_schema(schema: dict[str, Any], root: dict[str, Any]) -> Iterator[GrammarError]:
    """Yields the mistakes in `schema`. `root` is its top level as the user wrote it."""
    if reason := detect_lookalike(root):
        yield GrammarError(reason, "#")
    for site in _walk_reachable(schema):
        for key in site.schema:
            if keyword := find_intended_keyword(key, site.schema):
                yield GrammarError(
                    f"{describe(key)} is no keyword, so it would constrain nothing. Write "
                    f"{keyword!r}, or start the name with x- if it is an annotation of your own",
                    join_pointer(site.place, key),
                )


def _walk_reachable(schema: dict[str, Any]) -> Iterator[Subschema]:
    """Yields the subschemas that constrain an answer. The compiler reports malformed ones later."""
    pending: list[tuple[Subschema, int]] = []
    seen: set[int] = set()
    with suppress(GrammarError):
        document = SchemaDocument(schema)
        pending.append((document.root, 0))
    for site, depth in pending:
        if not isinstance(site.schema, dict) or id(site.schema) in seen or depth > LIMITS.nesting:
            continue
        seen.add(id(site.schema))
        for keyword in ("$ref", "$dynamicRef", "$recursiveRef"):
            if isinstance(site.schema.get(keyword), str):
                with suppress(GrammarError):
                    pending.append((document.follow(site, keyword), 0))
        if not (site.draft.ignores_ref_siblings and "$ref" in site.schema):
            yield site
            with suppress(GrammarError):
                pending += [(child, depth + 1) for child in iter_subschemas(site)]
