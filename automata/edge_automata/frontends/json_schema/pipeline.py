"""Runs the four stages in order, and finds the subschema to blame if a schema matches nothing."""

from edge_automata import ir
from edge_automata.errors import GrammarError
from edge_automata.frontends.json_schema.document.references import SchemaDocument
from edge_automata.frontends.json_schema.document.slots import check_no_slots_in_keys
from edge_automata.frontends.json_schema.formula.foreign_keywords import make_foreign_keyword_error
from edge_automata.frontends.json_schema.formula.nodes import Formula, conjoin
from edge_automata.frontends.json_schema.formula.reader import SchemaReader
from edge_automata.frontends.json_schema.lower.context import JSON_STYLE
from edge_automata.frontends.json_schema.lower.values import make_lowerer
from edge_automata.frontends.json_schema.normal_form.approximate import TooManyCasesError
from edge_automata.frontends.json_schema.normal_form.exact import SchemaNormalizer
from edge_automata.frontends.json_schema.schema_spec import SchemaSpec


def lower_schema(spec: SchemaSpec) -> ir.Rule:
    """Returns the IR rule that matches the texts of the values that are valid against a schema.

    They are JSON, unless the spec has a `style`, as a tool's parameters do.
    """
    document = SchemaDocument(spec.schema)
    reader = SchemaReader(document)
    normalizer = SchemaNormalizer()
    try:
        root = conjoin(reader.read())
        check_no_slots_in_keys(reader.applicators.find_under("propertyNames"))
        if normalizer.is_empty(root):
            raise GrammarError(
                "this schema matches nothing, so no answer can be valid; loosen it",
                _find_empty_subschema(document, reader.by_place, normalizer),
            )
        # Keywords that the declared draft lacks must never fail, so those need a second read.
        if foreign := reader.applicators.find_negated_foreign():
            root, normalizer = conjoin(SchemaReader(document, foreign).read()), SchemaNormalizer()
            is_empty = SchemaNormalizer(approximate=normalizer).is_empty(root)
            if is_empty and normalizer.negated_foreign:
                outcome = "the schema then matches nothing"
                raise make_foreign_keyword_error(normalizer.negated_foreign[0], outcome)
        lowerer = make_lowerer(normalizer, spec, getattr(spec, "style", JSON_STYLE))
        rule = lowerer.lower_root(root)
        if lowerer.short_of_keys and SchemaNormalizer(lowerer.short_of_keys).is_empty(root):
            raise GrammarError(
                "this object matches nothing, since minProperties asks for more keys than may be "
                "written; declare more, or allow others with additionalProperties or extra_keys",
                lowerer.short_of_keys[0].place or "#",
            )
        return rule
    except TooManyCasesError:
        if not normalizer.negated_foreign:
            raise
        outcome = "the branches then overlap in too many ways"
        raise make_foreign_keyword_error(normalizer.negated_foreign[0], outcome) from None
    except RecursionError:
        reason = "references and combinations of schemas nest too deeply; flatten them"
        raise GrammarError(reason, "#") from None


def _find_empty_subschema(
    document: SchemaDocument, by_place: dict[str, Formula], normalizer: SchemaNormalizer
) -> str:
    """Returns the place of the deepest subschema that is required but matches nothing."""
    subschema, seen = document.root, set()
    while isinstance(subschema.schema, dict) and subschema.place not in seen:
        seen.add(subschema.place)
        schema = subschema.schema
        needed = [document.follow(subschema, "$ref")] if "$ref" in schema else []
        if not (needed and subschema.draft.ignores_ref_siblings):
            required = set(schema.get("required", ()))
            keys = [key for key in schema.get("properties", ()) if key in required]
            needed += [subschema.child("properties", key) for key in keys]
            needed += [
                subschema.child("allOf", index) for index in range(len(schema.get("allOf", ())))
            ]
            if schema.get("minItems") and isinstance(schema.get("items"), dict | bool):
                needed.append(subschema.child("items"))
        read = (each for each in needed if each.place in by_place)
        subschema = next(
            (each for each in read if normalizer.is_empty(conjoin(by_place[each.place]))), subschema
        )
    return subschema.place
