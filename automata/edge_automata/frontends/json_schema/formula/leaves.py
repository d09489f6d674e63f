"""Reads assertion keywords, such as `type`, `minimum` and `enum`, into leaves of a formula.

The keywords that apply subschemas to items and properties are read here too.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

from edge_automata import ir
from edge_automata.errors import GrammarError
from edge_automata.frontends import regex
from edge_automata.frontends.json_schema.document import formats
from edge_automata.frontends.json_schema.document.formats import StringLanguage
from edge_automata.frontends.json_schema.document.keywords import (
    TYPES,
    check_names,
    check_text,
    describe,
    is_number,
)
from edge_automata.frontends.json_schema.document.references import Subschema
from edge_automata.frontends.json_schema.document.slots import SlotConstraint, read_slots
from edge_automata.frontends.json_schema.formula.cases import (
    ALL_VALUES,
    Case,
    Leaf,
    intersect,
    make_leaf,
)
from edge_automata.frontends.json_schema.formula.containers import (
    ArrayCase,
    Contains,
    ObjectCase,
    PropertyConstraint,
)
from edge_automata.frontends.json_schema.formula.nodes import (
    FALSE,
    TRUE,
    AnyOf,
    Evaluated,
    Formula,
    conjoin,
    negate,
)
from edge_automata.frontends.json_schema.formula.scalars import (
    NumberBound,
    NumberCase,
    StringCase,
    min_upper_bound,
)
from edge_automata.limits import LIMITS
from edge_automata.places import join_pointer

_LITERAL_KINDS = {None: "null", True: "true", False: "false"}

ReadChild = Callable[..., Formula]
"""Reads the subschema at a path of keys and indexes below the current schema."""


def _to_fraction(number: int | float) -> Fraction:
    """Converts a number to the decimal that the schema wrote, not to the float's binary value."""
    return Fraction(number if isinstance(number, int) else repr(number))


class LeafReader:
    """Reads a schema's type-specific keywords. Equal patterns and formats share one object."""

    def __init__(self) -> None:
        self._languages: dict[tuple[str, str], StringLanguage] = {}
        self._keys: dict[StringCase, Formula] = {}

    def read(self, subschema: Subschema, read: ReadChild) -> Leaf:
        """Returns a leaf with one case for each type that the schema allows."""
        types = subschema.schema.get("type", TYPES)
        types = [types] if isinstance(types, str) else types
        nullable = subschema.schema.get("nullable") is True and not subschema.draft.is_declared
        found: list[Case] = []
        evaluated = Evaluated()
        if "object" in types:
            objects, evaluated = self._read_object(subschema, read)
            found.append(objects)
        if "array" in types:
            arrays, items = _read_array(subschema, read)
            found.append(arrays)
            evaluated |= items
        slots = read_slots(subschema)
        if "string" in types:
            found.append(self._read_string(subschema, slots))
        if "number" in types or "integer" in types:
            found += _read_number(subschema, integer="number" not in types)
        if "boolean" in types:
            found += [ALL_VALUES["true"], ALL_VALUES["false"]]
        if "null" in types or nullable:
            found.append(ALL_VALUES["null"])
        cases: dict[str, Case] = {}
        for case in found:
            unconstrained = ALL_VALUES[case.kind]
            # Intersecting drops a case whose own bounds contradict each other.
            checked = unconstrained if case == unconstrained else intersect(case, unconstrained)
            if checked:
                cases[case.kind] = checked
        return Leaf(cases, evaluated)

    def _read_string(self, subschema: Subschema, slots: tuple[SlotConstraint, ...]) -> StringCase:
        schema = subschema.schema
        min_count, max_count = _read_count_bounds(subschema, "Length")
        languages = []
        if schema.get("format") in formats.STRING_FORMATS:
            key = ("format", schema["format"])
            if key not in self._languages:
                self._languages[key] = formats.get_format_language(
                    key[1], join_pointer(subschema.place, "format")
                )
            languages.append(self._languages[key])
            max_count = min_upper_bound(max_count, languages[-1].max_length)
        if "pattern" in schema:
            languages.append(
                self._read_pattern(schema["pattern"], join_pointer(subschema.place, "pattern"))
            )
        inside = tuple((each, True) for each in languages)
        return StringCase(None, min_count, max_count, inside, slots=slots)

    def _read_pattern(self, source: str, place: str) -> StringLanguage:
        key = ("pattern", source)
        if key not in self._languages:
            try:
                expr = regex.parse(source, search=True)
            except GrammarError as error:
                raise GrammarError(str(error), place) from None
            self._languages[key] = StringLanguage(expr, ir.Complement(expr), place)
        return self._languages[key]

    def _read_object(self, subschema: Subschema, read: ReadChild) -> tuple[ObjectCase, Evaluated]:
        schema = subschema.schema
        declared = list(schema.get("properties", ()))
        required = schema.get("required", [])
        check_names(declared, subschema.place + "/properties")
        check_names(required, subschema.place + "/required")
        properties = {key: conjoin(read("properties", key)) for key in declared}
        for key in required:
            properties.setdefault(key, ())
        evaluated_by = [self._get_key_leaf(StringCase(frozenset(declared)))] if declared else []
        for_all = []
        for source in schema.get("patternProperties", ()):
            language = self._read_pattern(
                source, join_pointer(subschema.place, "patternProperties", source)
            )
            evaluated_by.append(self._get_key_leaf(StringCase(languages=((language, True),))))
            for_all.append(PropertyConstraint(evaluated_by[-1], read("patternProperties", source)))
        if "additionalProperties" in schema:
            value = read("additionalProperties")
            if value is not TRUE:
                known = evaluated_by[0] if evaluated_by else FALSE
                if len(evaluated_by) > 1:
                    known = AnyOf(tuple(evaluated_by))
                for_all.append(PropertyConstraint(negate(known), value))
            evaluated_by = [TRUE]
        if "propertyNames" in schema:
            for_all.append(PropertyConstraint(negate(read("propertyNames")), FALSE))
        objects = ObjectCase(
            tuple(properties.items()),
            frozenset(required),
            tuple(for_all),
            (),
            *_read_count_bounds(subschema, "Properties"),
            declared=tuple(declared) if "properties" in schema else None,
            is_open="additionalProperties" in schema or "propertyNames" in schema,
            place=subschema.place,
        )
        return objects, Evaluated(keys=tuple(evaluated_by))

    def _get_key_leaf(self, keys: StringCase) -> Formula:
        return self._keys.setdefault(keys, make_leaf(keys))


def _read_array(subschema: Subschema, read: ReadChild) -> tuple[ArrayCase, Evaluated]:
    schema = subschema.schema
    items_is_list = isinstance(schema.get("items"), list)
    if items_is_list and "prefixItems" in schema:
        reason = "must be one schema where prefixItems lists the first items"
        raise GrammarError(reason, join_pointer(subschema.place, "items"))
    first, later = ("items", "additionalItems") if items_is_list else ("prefixItems", "items")
    prefix = [conjoin(read(first, index)) for index in range(len(schema.get(first, ())))]
    rest = conjoin(read(later)) if later in schema else ()
    # Before 2020-12, `items` covers the prefix too.
    if not items_is_list and subschema.draft.year < 2020:
        prefix = [conjoin(*item, *rest) for item in prefix]
    evaluated_by: list[Formula] = [TRUE] if later in schema else []
    contains = []
    if "contains" in schema:
        min_count, max_count = _read_count_bounds(subschema, "Contains")
        if "minContains" not in schema or subschema.draft.year < 2019:
            min_count = max(min_count, 1)
        contains.append(Contains(read("contains"), min_count, max_count))
        if subschema.draft.year >= 2020:
            evaluated_by.append(contains[0].item)
    arrays = ArrayCase(
        tuple(prefix),
        rest,
        *_read_count_bounds(subschema, "Items"),
        contains=tuple(each for each in contains if each.min_count or each.max_count is not None),
        unique=schema.get("uniqueItems") or None,
        place=subschema.place,
        unique_place=subschema.place + "/uniqueItems" if schema.get("uniqueItems") else "",
    )
    return arrays, Evaluated(prefix=len(prefix), items=tuple(evaluated_by))


def _read_number(subschema: Subschema, integer: bool) -> list[NumberCase]:
    schema: dict[str, Any] = subschema.schema
    parts = []
    if "multipleOf" in schema:
        place = join_pointer(subschema.place, "multipleOf")
        parts.append(
            NumberCase(multiple_of=_to_fraction(schema["multipleOf"]), multiple_of_place=place)
        )
    if schema.get("format") in formats.INTEGER_BITS:
        size = Fraction(2 ** (formats.INTEGER_BITS[schema["format"]] - 1))
        parts.append(
            NumberCase(low=NumberBound(-size), high=NumberBound(size - 1), multiple_of=Fraction(1))
        )
    for plain, strict in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        bounds = []
        if plain in schema:  # in draft 4 and OpenAPI 3.0, the exclusive keyword is a boolean
            bounds.append(NumberBound(_to_fraction(schema[plain]), schema.get(strict) is True))
        if not isinstance(schema.get(strict, False), bool):
            bounds.append(NumberBound(_to_fraction(schema[strict]), strict=True))
        parts += [NumberCase(low=b) if plain == "minimum" else NumberCase(high=b) for b in bounds]
    lists_floats = not integer and "type" in schema and ("enum" in schema or "const" in schema)
    numbers: NumberCase | None = NumberCase(integer=integer, as_float=lists_floats)
    for part in parts:
        numbers = numbers and numbers.intersect(part)
    return [numbers] if numbers else []


def _read_count_bounds(subschema: Subschema, suffix: str) -> tuple[int, int | None]:
    """Reads a pair such as `minItems` and `maxItems`. An unreachably high maximum becomes None."""
    min_count = int(subschema.schema.get("min" + suffix, 0))
    max_count = subschema.schema.get("max" + suffix)
    if min_count > LIMITS.count:
        reason = f"is above the limit of {LIMITS.count:,}; lower it"
        raise GrammarError(reason, join_pointer(subschema.place, "min" + suffix))
    return min_count, None if max_count is None or max_count > LIMITS.count else int(max_count)


def read_enum(values: Sequence[Any], place: str, depth: int = 0) -> Formula:
    """Returns the formula for `enum` or `const`. Arrays and objects become exact schemas."""
    if depth > LIMITS.nesting:
        raise GrammarError(f"the value nests deeper than {LIMITS.nesting} levels", place)
    texts, numbers = set(), set()
    scalars: list[Case] = []
    choices: list[Formula] = []
    for value in values:
        if isinstance(value, str):
            check_text(value, place)
            texts.add(value)
        elif is_number(value):
            numbers.add(_to_fraction(value))
        elif value is None or isinstance(value, bool):
            scalars.append(ALL_VALUES[_LITERAL_KINDS[value]])
        elif isinstance(value, list):
            items = tuple((read_enum([item], place, depth + 1),) for item in value)
            choices.append(make_leaf(ArrayCase(items, (), len(items), len(items), place=place)))
        elif isinstance(value, dict):
            choices.append(make_leaf(_read_const_object(value, place, depth)))
        else:
            raise GrammarError(f"{describe(value)} is not a JSON value; quote it", place)
    if texts:
        scalars.append(StringCase(frozenset(texts)))
    if numbers:
        as_float = any(isinstance(value, float) for value in values)
        scalars.append(NumberCase(frozenset(numbers), as_float=as_float))
    if scalars:
        choices.append(make_leaf(*scalars))
    return choices[0] if len(choices) == 1 else AnyOf(tuple(choices), place)


def _read_const_object(value: dict[str, Any], place: str, depth: int) -> ObjectCase:
    check_names(list(value), place)
    named = tuple((key, (read_enum([part], place, depth + 1),)) for key, part in value.items())
    others = PropertyConstraint(
        negate(make_leaf(StringCase(frozenset(value))) if value else FALSE), FALSE
    )
    return ObjectCase(named, frozenset(value), (others,), declared=tuple(value), place=place)
