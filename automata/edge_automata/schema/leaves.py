"""The keywords of one schema that speak of a single kind of value, as one case for each kind."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from typing import Any

from edge_automata import ir, regex
from edge_automata.errors import GrammarError
from edge_automata.limits import LIMITS
from edge_automata.places import pointer
from edge_automata.schema import formats
from edge_automata.schema.cases import EVERYTHING, Case, intersect, only
from edge_automata.schema.containers import Arrays, Contains, Members, Objects
from edge_automata.schema.keywords import TYPES, check_names
from edge_automata.schema.nodes import FALSE, TRUE, AnyOf, Evaluated, Leaf, Node, negate, term
from edge_automata.schema.references import Site
from edge_automata.schema.scalars import Bound, Language, Numbers, Strings, tighter
from edge_automata.schema.slots import Supply, supplies_of

Read = Callable[..., Node]
"""Reads the subschema at some steps from the current one."""


def exact(number: int | float) -> Fraction:
    """A number as the decimal that was written for it."""
    return Fraction(number if isinstance(number, int) else repr(number))


class Leaves:
    def __init__(self) -> None:
        self._languages: dict[tuple[str, str], Language] = {}
        self._keys: dict[Strings, Node] = {}

    def read(self, site: Site, read: Read) -> Leaf:
        types = site.schema.get("type", TYPES)
        types = [types] if isinstance(types, str) else types
        nullable = site.schema.get("nullable") is True and not site.draft.named
        found: list[Case] = []
        evaluated = Evaluated()
        if "object" in types:
            objects, evaluated = self._objects(site, read)
            found.append(objects)
        if "array" in types:
            arrays, items = _arrays(site, read)
            found.append(arrays)
            evaluated |= items
        supplies = supplies_of(site)
        if "string" in types:
            found.append(self._strings(site, supplies))
        if "number" in types or "integer" in types:
            found += _numbers(site, integer="number" not in types)
        if "boolean" in types:
            found += [EVERYTHING["true"], EVERYTHING["false"]]
        if "null" in types or nullable:
            found.append(EVERYTHING["null"])
        cases: dict[str, Case] = {}
        for case in found:
            whole = EVERYTHING[case.kind]
            if checked := whole if case == whole else intersect(case, whole):
                cases[case.kind] = checked
        return Leaf(cases, evaluated)

    def _strings(self, site: Site, supplies: tuple[Supply, ...]) -> Strings:
        schema = site.schema
        least, most = _counts(site, "Length")
        languages = []
        if schema.get("format") in formats.STRING_FORMATS:
            key = ("format", schema["format"])
            if key not in self._languages:
                self._languages[key] = formats.language(key[1], pointer(site.place, "format"))
            languages.append(self._languages[key])
            most = tighter(most, languages[-1].longest)
        if "pattern" in schema:
            languages.append(self._pattern(schema["pattern"], pointer(site.place, "pattern")))
        inside = tuple((each, True) for each in languages)
        return Strings(None, least, most, inside, supplies=supplies)

    def _pattern(self, source: str, place: str) -> Language:
        key = ("pattern", source)
        if key not in self._languages:
            try:
                expr = regex.parse(source, search=True)
            except GrammarError as error:
                raise GrammarError(str(error), place) from None
            self._languages[key] = Language(expr, ir.Complement(expr), place)
        return self._languages[key]

    def _objects(self, site: Site, read: Read) -> tuple[Objects, Evaluated]:
        schema = site.schema
        declared = list(schema.get("properties", ()))
        required = schema.get("required", [])
        check_names(declared, site.place + "/properties")
        check_names(required, site.place + "/required")
        named = {key: term(read("properties", key)) for key in declared}
        for key in required:
            named.setdefault(key, ())
        seen = [self._key_node(Strings(frozenset(declared)))] if declared else []
        every = []
        for source in schema.get("patternProperties", ()):
            language = self._pattern(source, pointer(site.place, "patternProperties", source))
            seen.append(self._key_node(Strings(languages=((language, True),))))
            every.append(Members(seen[-1], read("patternProperties", source)))
        if "additionalProperties" in schema:
            value = read("additionalProperties")
            if value is not TRUE:
                others = seen[0] if len(seen) == 1 else AnyOf(tuple(seen)) if seen else FALSE
                every.append(Members(negate(others), value))
            seen = [TRUE]
        if "propertyNames" in schema:
            every.append(Members(negate(read("propertyNames")), FALSE))
        objects = Objects(
            tuple(named.items()),
            frozenset(required),
            tuple(every),
            (),
            *_counts(site, "Properties"),
            declared=tuple(declared) if "properties" in schema else None,
            open="additionalProperties" in schema or "propertyNames" in schema,
            place=site.place,
        )
        return objects, Evaluated(keys=tuple(seen))

    def _key_node(self, keys: Strings) -> Node:
        return self._keys.setdefault(keys, only(keys))


def _arrays(site: Site, read: Read) -> tuple[Arrays, Evaluated]:
    schema = site.schema
    listed = isinstance(schema.get("items"), list)
    if listed and "prefixItems" in schema:
        reason = "must be one schema where prefixItems lists the first items"
        raise GrammarError(reason, pointer(site.place, "items"))
    first, later = ("items", "additionalItems") if listed else ("prefixItems", "items")
    prefix = [term(read(first, index)) for index in range(len(schema.get(first, ())))]
    rest = term(read(later)) if later in schema else ()
    if not listed and site.draft.year < 2020:  # there, `items` speaks of every item
        prefix = [term(*item, *rest) for item in prefix]
    seen: list[Node] = [TRUE] if later in schema else []
    contains = []
    if "contains" in schema:
        least, most = _counts(site, "Contains")
        if "minContains" not in schema or site.draft.year < 2019:
            least = max(least, 1)
        contains.append(Contains(read("contains"), least, most))
        if site.draft.year >= 2020:
            seen.append(contains[0].item)
    arrays = Arrays(
        tuple(prefix),
        rest,
        *_counts(site, "Items"),
        contains=tuple(each for each in contains if each.least or each.most is not None),
        unique=schema.get("uniqueItems") or None,
        place=site.place,
        unique_place=site.place + "/uniqueItems" if schema.get("uniqueItems") else "",
    )
    return arrays, Evaluated(prefix=len(prefix), items=tuple(seen))


def _numbers(site: Site, integer: bool) -> list[Numbers]:
    schema: dict[str, Any] = site.schema
    parts = []
    if "multipleOf" in schema:
        place = pointer(site.place, "multipleOf")
        parts.append(Numbers(step=exact(schema["multipleOf"]), step_place=place))
    if schema.get("format") in formats.INTEGER_BITS:
        size = Fraction(2 ** (formats.INTEGER_BITS[schema["format"]] - 1))
        parts.append(Numbers(low=Bound(-size), high=Bound(size - 1), step=Fraction(1)))
    for plain, strict in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        bounds = []
        if plain in schema:  # in draft 4 and OpenAPI 3.0, the other keyword is a flag on this one
            bounds.append(Bound(exact(schema[plain]), schema.get(strict) is True))
        if not isinstance(schema.get(strict, False), bool):
            bounds.append(Bound(exact(schema[strict]), strict=True))
        parts += [Numbers(low=b) if plain == "minimum" else Numbers(high=b) for b in bounds]
    lists_floats = not integer and "type" in schema and ("enum" in schema or "const" in schema)
    numbers: Numbers | None = Numbers(integer=integer, as_float=lists_floats)
    for part in parts:
        numbers = numbers and numbers.intersect(part)
    return [numbers] if numbers else []


def _counts(site: Site, what: str) -> tuple[int, int | None]:
    least, most = int(site.schema.get("min" + what, 0)), site.schema.get("max" + what)
    if least > LIMITS.count:
        reason = f"is above the limit of {LIMITS.count:,}; lower it"
        raise GrammarError(reason, pointer(site.place, "min" + what))
    return least, None if most is None or most > LIMITS.count else int(most)
