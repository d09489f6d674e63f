"""Reads a schema document into a formula. Only subschemas that the root reaches are read, once."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import replace

from edge_automata.errors import GrammarError
from edge_automata.frontends.json_schema.document.keywords import (
    check_keywords,
    check_names,
    describe,
)
from edge_automata.frontends.json_schema.document.references import SchemaDocument, Subschema
from edge_automata.frontends.json_schema.formula import nodes
from edge_automata.frontends.json_schema.formula.cases import (
    ALL_VALUES,
    Leaf,
    make_keyword_leaf,
    make_leaf,
)
from edge_automata.frontends.json_schema.formula.containers import ArrayCase, ObjectCase
from edge_automata.frontends.json_schema.formula.foreign_keywords import ApplicatorGraph
from edge_automata.frontends.json_schema.formula.leaves import LeafReader, ReadChild, read_enum
from edge_automata.frontends.json_schema.formula.nodes import FALSE, TRUE, Formula
from edge_automata.limits import LIMITS
from edge_automata.places import join_pointer

_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_COMBINATIONS = {"allOf": nodes.AllOf, "anyOf": nodes.AnyOf, "oneOf": nodes.OneOf}
_DEPENDENCIES = ("dependencies", "dependentRequired", "dependentSchemas")
_UNEVALUATED = {"unevaluatedProperties": ObjectCase.kind, "unevaluatedItems": ArrayCase.kind}


class SchemaReader:
    """Builds the formula of one document. `by_place` then holds the node of each subschema."""

    def __init__(
        self, document: SchemaDocument, foreign_keywords: Mapping[str, list[str]] | None = None
    ) -> None:
        """`foreign_keywords` is `applicators.find_negated_foreign()` of an earlier reader."""
        self._foreign_keywords = foreign_keywords or {}
        self.applicators = ApplicatorGraph()
        self._document = document
        self._leaves = LeafReader()
        self._refs: dict[int, nodes.Ref] = {}
        self._unread: deque[tuple[nodes.Ref, Subschema]] = deque()
        self._interned: dict[object, Formula] = {}
        self.by_place: dict[str, Formula] = {}

    def read(self) -> Formula:
        root = self._read(self._document.root, 0)
        while self._unread:
            ref, subschema = self._unread.popleft()
            ref.target = self._read(subschema, 0)
        _check_reference_cycles(list(self._refs.values()))
        return root

    def _read(self, subschema: Subschema, depth: int) -> Formula:
        if subschema.place not in self.by_place:
            self.by_place[subschema.place] = self._read_schema(subschema, depth)
        return self.by_place[subschema.place]

    def _read_schema(self, subschema: Subschema, depth: int) -> Formula:
        schema = subschema.schema
        if isinstance(schema, bool):
            return TRUE if schema else FALSE
        if not isinstance(schema, dict):
            reason = f"must be a schema (an object, true or false), not {describe(schema)}"
            raise GrammarError(reason, subschema.place)
        if depth > LIMITS.nesting:
            reason = f"schemas nest deeper than {LIMITS.nesting} levels; move some to $defs"
            raise GrammarError(reason, subschema.place)
        if subschema.draft.unsupported_at:
            reason = "drafts before 4 are not supported; move the schema to a later one"
            raise GrammarError(reason, subschema.draft.unsupported_at)
        if subschema.draft.ignores_ref_siblings and isinstance(schema.get("$ref"), str):
            return self._read_reference(subschema, "$ref")
        check_keywords(subschema)
        self.applicators.add_schema(subschema)

        def read(*steps: str | int) -> Formula:
            child = subschema.child(*steps)
            self.applicators.add_edge(subschema, str(steps[0]), child)
            return self._read(child, depth + 1)

        parts = nodes.conjoin(*self._read_conjuncts(subschema, read))
        if foreign := self._foreign_keywords.get(subschema.place, []):
            defined = {key: value for key, value in schema.items() if key not in foreign}
            plain = nodes.conjoin(*self._read_conjuncts(replace(subschema, schema=defined), read))
            more = tuple(part for part in parts if part not in plain)
            parts = (*plain, nodes.ForeignKeywords(more, join_pointer(subschema.place, foreign[0])))
        node = parts[0] if len(parts) == 1 else self._intern(nodes.AllOf(parts, subschema.place))
        node = node if parts else TRUE
        for keyword, kind in _UNEVALUATED.items():
            if keyword in schema:
                place = join_pointer(subschema.place, keyword)
                rest = nodes.Unevaluated(node, kind, read(keyword), place)
                is_foreign = keyword in foreign
                node = (
                    nodes.AllOf((node, nodes.ForeignKeywords((rest,), place)))
                    if is_foreign
                    else rest
                )
        return node

    def _read_conjuncts(self, subschema: Subschema, read: ReadChild) -> Iterator[Formula]:
        """Yields a node for each part of a schema. Their order decides the order of the keys."""
        schema = subschema.schema
        leaf = self._intern(self._leaves.read(subschema, read))
        if "properties" not in schema:
            yield leaf
        for keyword in schema:
            if keyword == "properties":
                yield leaf
            elif keyword in _REFERENCES:
                yield self._read_reference(subschema, keyword)
            elif keyword == "allOf":
                yield self._read_combination(subschema, keyword, read)
        for keyword in ("anyOf", "oneOf"):
            if keyword in schema:
                yield self._read_combination(subschema, keyword, read)
        if "enum" in schema:
            yield self._intern(read_enum(schema["enum"], subschema.place + "/enum"))
        if "const" in schema:
            yield self._intern(read_enum([schema["const"]], subschema.place + "/const"))
        if "not" in schema:
            yield read("not").negation
        if "if" in schema:
            then, otherwise = (read(key) if key in schema else TRUE for key in ("then", "else"))
            yield nodes.IfThenElse(read("if"), then, otherwise, subschema.place + "/if")
        yield from _read_dependencies(subschema, read)

    def _read_combination(self, subschema: Subschema, keyword: str, read: ReadChild) -> Formula:
        items = tuple([read(keyword, index) for index in range(len(subschema.schema[keyword]))])
        return self._intern(_COMBINATIONS[keyword](items, join_pointer(subschema.place, keyword)))

    def _read_reference(self, subschema: Subschema, keyword: str) -> Formula:
        target = self._document.follow(subschema, keyword)
        if isinstance(target.schema, bool):
            return TRUE if target.schema else FALSE
        self.applicators.add_edge(subschema, keyword, target)
        if id(target.schema) not in self._refs:
            ref = self._refs[id(target.schema)] = nodes.Ref(
                TRUE, join_pointer(subschema.place, keyword)
            )
            self._unread.append((ref, target))
        return self._refs[id(target.schema)]

    def _intern(self, node: Formula) -> Formula:
        """Returns one shared node for equal subschemas, so that they share their IR rules too."""
        if isinstance(node, Leaf):
            if node.cases == ALL_VALUES and node.evaluated == nodes.Evaluated():
                return TRUE
            return self._interned.setdefault((*node.cases.values(), node.evaluated), node)
        return self._interned.setdefault((type(node), node.parts), node)


def _read_dependencies(subschema: Subschema, read: ReadChild) -> Iterator[Formula]:
    for keyword in _DEPENDENCIES:
        for key, value in subschema.schema.get(keyword, {}).items():
            place = join_pointer(subschema.place, keyword, key)
            check_names([key], place)
            if isinstance(value, list) and keyword != "dependentSchemas":
                check_names(value, place)
                properties = tuple(dict.fromkeys((name, ()) for name in (key, *value)))
                dependent_required = tuple((key, name) for name, _ in properties[1:])
                yield make_keyword_leaf(
                    ObjectCase(properties, dependent_required=dependent_required)
                )
            else:
                present = make_leaf(ObjectCase(((key, ()),), frozenset([key])))
                yield nodes.IfThenElse(present, read(keyword, key), TRUE, place)


def _check_reference_cycles(refs: list[nodes.Ref]) -> None:
    """Raises for a cycle of references that enters no item or property, and so never ends."""
    done: set[Formula] = set()
    for ref in refs:
        path: dict[Formula, Iterator[Formula]] = {ref: iter(ref.parts)}
        while path:
            node = next(reversed(path))
            part = next(path[node], None)
            if part is None:
                done.add(path.popitem()[0])
            elif part in path:
                last = next(each for each in reversed(path) if isinstance(each, nodes.Ref))
                raise GrammarError(
                    "this reference leads back to itself without entering a property or an item; "
                    "break the cycle",
                    last.place,
                )
            elif part not in done:
                path[part] = iter(part.parts)
