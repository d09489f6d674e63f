"""Schemas that would compile, but to less than their authors plainly meant. Each is an error."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from edge_automata.errors import GrammarError
from edge_automata.limits import LIMITS
from edge_automata.places import pointer
from edge_automata.schema.files import subschemas
from edge_automata.schema.keywords import describe
from edge_automata.schema.lookalikes import lookalike
from edge_automata.schema.references import Document, Site
from edge_automata.schema.typos import intended_keyword
from edge_automata.specs import JsonSchema, Template, Tools
from edge_automata.template.syntax import outline_of
from edge_automata.tools.definitions import chosen_tools


def mistakes_in(spec: object) -> Iterator[GrammarError]:
    """In a JSON Schema, the parameters of tools, or the slots of a template."""
    match spec:
        case JsonSchema(dict() as schema):
            yield from _in_schema(schema, schema)
        case Tools():
            for tool in chosen_tools(spec.tools, spec.tool_choice):
                # All parameters have been given this type, so it is no sign of a schema.
                root = {key: part for key, part in tool["parameters"].items() if key != "type"}
                yield from within(f"tool {tool['name']}", _in_schema(tool["parameters"], root))
        case Template():
            for slot in outline_of(spec).slots:
                yield from within(slot.owner, mistakes_in(slot.kind))


def within(owner: str, found: Iterator[GrammarError]) -> Iterator[GrammarError]:
    return (GrammarError(each.reason, f"{owner}, {each.place}") for each in found)


def _in_schema(schema: dict[str, Any], root: dict[str, Any]) -> Iterator[GrammarError]:
    """`root` is the top level as its author wrote it."""
    if reason := lookalike(root):
        yield GrammarError(reason, "#")
    for site in _reached(schema):
        for key in site.schema:
            if keyword := intended_keyword(key, site.schema):
                yield GrammarError(
                    f"{describe(key)} is no keyword, so it would constrain nothing. Write "
                    f"{keyword!r}, or start the name with x- if it is an annotation of your own",
                    pointer(site.place, key),
                )


def _reached(schema: dict[str, Any]) -> Iterator[Site]:
    """The subschemas that constrain an answer. A malformed one is left for the reader to report."""
    pending: list[tuple[Site, int]] = []
    seen: set[int] = set()
    with suppress(GrammarError):
        document = Document(schema)
        pending.append((document.root, 0))
    for site, depth in pending:
        if not isinstance(site.schema, dict) or id(site.schema) in seen or depth > LIMITS.nesting:
            continue
        seen.add(id(site.schema))
        for keyword in ("$ref", "$dynamicRef", "$recursiveRef"):
            if isinstance(site.schema.get(keyword), str):
                with suppress(GrammarError):
                    pending.append((document.follow(site, keyword), 0))
        if not (site.draft.ref_stands_alone and "$ref" in site.schema):
            yield site
            with suppress(GrammarError):
                pending += [(child, depth + 1) for child in subschemas(site)]
