"""The stages in order, and the place to name when a schema matches nothing."""

from edge_automata import ir
from edge_automata.errors import GrammarError
from edge_automata.schema.algebra import Algebra
from edge_automata.schema.expansion import TooManyCasesError
from edge_automata.schema.foreign import undefined_keyword
from edge_automata.schema.lower.values import Values
from edge_automata.schema.nodes import Node, term
from edge_automata.schema.reader import Reader
from edge_automata.schema.references import Document
from edge_automata.schema.slots import refuse_in_keys
from edge_automata.specs import JsonSchema


def lower_schema(spec: JsonSchema) -> ir.Rule:
    """The rule for the JSON texts that are valid under a schema, spelled as its options say."""
    document = Document(spec.schema)
    reader = Reader(document)
    algebra = Algebra()
    try:
        root = term(reader.read())
        refuse_in_keys(reader.uses.within("propertyNames"))
        if algebra.is_empty(root):
            raise GrammarError(
                "this schema matches nothing, so no answer can be valid; loosen it",
                _culprit(document, reader.by_place, algebra),
            )
        if disputed := reader.uses.disputed():
            root, algebra = term(Reader(document, disputed).read()), Algebra()
            if Algebra(loose=algebra).is_empty(root) and algebra.unfailed:
                raise undefined_keyword(algebra.unfailed[0], "the schema then matches nothing")
        values = Values(algebra, spec)
        rule = values.document(root)
        if values.starved and Algebra(values.starved).is_empty(root):
            raise GrammarError(
                "this object matches nothing, since minProperties asks for more keys than may be "
                "written; declare more, or allow others with additionalProperties or extra_keys",
                values.starved[0].place or "#",
            )
        return rule
    except TooManyCasesError:
        if not algebra.unfailed:
            raise
        outcome = "the branches then overlap in too many ways"
        raise undefined_keyword(algebra.unfailed[0], outcome) from None
    except RecursionError:
        reason = "references and combinations of schemas nest too deeply; flatten them"
        raise GrammarError(reason, "#") from None


def _culprit(document: Document, by_place: dict[str, Node], algebra: Algebra) -> str:
    """The deepest schema that matches nothing, among those that every answer must pass."""
    site, seen = document.root, set()
    while isinstance(site.schema, dict) and site.place not in seen:
        seen.add(site.place)
        schema = site.schema
        needed = [document.follow(site, "$ref")] if "$ref" in schema else []
        if not (needed and site.draft.ref_stands_alone):
            required = set(schema.get("required", ()))
            keys = [key for key in schema.get("properties", ()) if key in required]
            needed += [site.child("properties", key) for key in keys]
            needed += [site.child("allOf", index) for index in range(len(schema.get("allOf", ())))]
            if schema.get("minItems") and isinstance(schema.get("items"), dict | bool):
                needed.append(site.child("items"))
        read = (each for each in needed if each.place in by_place)
        site = next((each for each in read if algebra.is_empty(term(by_place[each.place]))), site)
    return site.place
