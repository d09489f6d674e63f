"""A schema document to a formula. Only what the root reaches is read, and each target once."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import replace

from edge_automata.errors import GrammarError
from edge_automata.limits import LIMITS
from edge_automata.places import pointer
from edge_automata.schema import nodes
from edge_automata.schema.cases import EVERYTHING, only, where_applicable
from edge_automata.schema.constants import one_of_values
from edge_automata.schema.containers import Arrays, Objects
from edge_automata.schema.foreign import Uses
from edge_automata.schema.keywords import check_keywords, check_names, describe
from edge_automata.schema.leaves import Leaves, Read
from edge_automata.schema.nodes import FALSE, TRUE, Node
from edge_automata.schema.references import Document, Site

_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_GROUPS = {"allOf": nodes.AllOf, "anyOf": nodes.AnyOf, "oneOf": nodes.OneOf}
_DEPENDENCIES = ("dependencies", "dependentRequired", "dependentSchemas")
_UNEVALUATED = {"unevaluatedProperties": Objects.kind, "unevaluatedItems": Arrays.kind}


class Reader:
    def __init__(self, document: Document, disputed: Mapping[str, list[str]] | None = None) -> None:
        """`disputed` comes from the `uses` of an earlier reading."""
        self._disputed = disputed or {}
        self.uses = Uses()
        self._document = document
        self._leaves = Leaves()
        self._refs: dict[int, nodes.Ref] = {}
        self._unread: deque[tuple[nodes.Ref, Site]] = deque()
        self._alike: dict[object, Node] = {}
        self.by_place: dict[str, Node] = {}

    def read(self) -> Node:
        root = self._read(self._document.root, 0)
        while self._unread:
            ref, site = self._unread.popleft()
            ref.target = self._read(site, 0)
        _refuse_idle_cycles(list(self._refs.values()))
        return root

    def _read(self, site: Site, depth: int) -> Node:
        if site.place not in self.by_place:
            self.by_place[site.place] = self._schema(site, depth)
        return self.by_place[site.place]

    def _schema(self, site: Site, depth: int) -> Node:
        schema = site.schema
        if isinstance(schema, bool):
            return TRUE if schema else FALSE
        if not isinstance(schema, dict):
            reason = f"must be a schema (an object, true or false), not {describe(schema)}"
            raise GrammarError(reason, site.place)
        if depth > LIMITS.nesting:
            reason = f"schemas nest deeper than {LIMITS.nesting} levels; move some to $defs"
            raise GrammarError(reason, site.place)
        if site.draft.early_at:
            reason = "drafts before 4 are not supported; move the schema to a later one"
            raise GrammarError(reason, site.draft.early_at)
        if site.draft.ref_stands_alone and isinstance(schema.get("$ref"), str):
            return self._reference(site, "$ref")
        check_keywords(site)
        self.uses.add_schema(site)

        def read(*steps: str | int) -> Node:
            child = site.child(*steps)
            self.uses.add_use(site, str(steps[0]), child)
            return self._read(child, depth + 1)

        parts = nodes.term(*self._parts(site, read))
        if foreign := self._disputed.get(site.place, []):
            defined = {key: value for key, value in schema.items() if key not in foreign}
            plain = nodes.term(*self._parts(replace(site, schema=defined), read))
            more = tuple(part for part in parts if part not in plain)
            parts = (*plain, nodes.Foreign(more, pointer(site.place, foreign[0])))
        node = parts[0] if len(parts) == 1 else self._share(nodes.AllOf(parts, site.place))
        node = node if parts else TRUE
        for keyword, kind in _UNEVALUATED.items():
            if keyword in schema:
                place = pointer(site.place, keyword)
                rest = nodes.Unevaluated(node, kind, read(keyword), place)
                is_foreign = keyword in foreign
                node = nodes.AllOf((node, nodes.Foreign((rest,), place))) if is_foreign else rest
        return node

    def _parts(self, site: Site, read: Read) -> Iterator[Node]:
        """What a schema asks. The order of the parts becomes the order of an object's keys."""
        schema = site.schema
        leaf = self._share(self._leaves.read(site, read))
        if "properties" not in schema:
            yield leaf
        for keyword in schema:
            if keyword == "properties":
                yield leaf
            elif keyword in _REFERENCES:
                yield self._reference(site, keyword)
            elif keyword == "allOf":
                yield self._group(site, keyword, read)
        for keyword in ("anyOf", "oneOf"):
            if keyword in schema:
                yield self._group(site, keyword, read)
        if "enum" in schema:
            yield self._share(one_of_values(schema["enum"], site.place + "/enum"))
        if "const" in schema:
            yield self._share(one_of_values([schema["const"]], site.place + "/const"))
        if "not" in schema:
            yield read("not").negation
        if "if" in schema:
            then, otherwise = (read(key) if key in schema else TRUE for key in ("then", "else"))
            yield nodes.Branch(read("if"), then, otherwise, site.place + "/if")
        yield from _dependencies(site, read)

    def _group(self, site: Site, keyword: str, read: Read) -> Node:
        items = tuple([read(keyword, index) for index in range(len(site.schema[keyword]))])
        return self._share(_GROUPS[keyword](items, pointer(site.place, keyword)))

    def _reference(self, site: Site, keyword: str) -> Node:
        target = self._document.follow(site, keyword)
        if isinstance(target.schema, bool):
            return TRUE if target.schema else FALSE
        self.uses.add_use(site, keyword, target)
        if id(target.schema) not in self._refs:
            ref = self._refs[id(target.schema)] = nodes.Ref(TRUE, pointer(site.place, keyword))
            self._unread.append((ref, target))
        return self._refs[id(target.schema)]

    def _share(self, node: Node) -> Node:
        """One node for schemas that read alike, so that they share their rules too."""
        if isinstance(node, nodes.Leaf):
            if node.cases == EVERYTHING and node.evaluated == nodes.Evaluated():
                return TRUE
            return self._alike.setdefault((*node.cases.values(), node.evaluated), node)
        return self._alike.setdefault((type(node), node.parts), node)


def _dependencies(site: Site, read: Read) -> Iterator[Node]:
    for keyword in _DEPENDENCIES:
        for key, value in site.schema.get(keyword, {}).items():
            place = pointer(site.place, keyword, key)
            check_names([key], place)
            if isinstance(value, list) and keyword != "dependentSchemas":
                check_names(value, place)
                named = tuple(dict.fromkeys((name, ()) for name in (key, *value)))
                needs = tuple((key, name) for name, _ in named[1:])
                yield where_applicable(Objects(named, needs=needs))
            else:
                present = only(Objects(((key, ()),), frozenset([key])))
                yield nodes.Branch(present, read(keyword, key), TRUE, place)


def _refuse_idle_cycles(refs: list[nodes.Ref]) -> None:
    """A cycle of references that never enters an item or a member has no meaning."""
    done: set[Node] = set()
    for ref in refs:
        path: dict[Node, Iterator[Node]] = {ref: iter(ref.parts)}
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
