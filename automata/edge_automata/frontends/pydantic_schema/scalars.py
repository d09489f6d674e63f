"""Converts the core schema of each scalar Pydantic type, with its constraints, to JSON Schema."""

import math
import re
from collections.abc import Mapping
from datetime import timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any

from pydantic_core import SchemaValidator

from edge_automata.errors import GrammarError
from edge_automata.frontends import regex
from edge_automata.frontends.pydantic_schema import patterns
from edge_automata.frontends.pydantic_schema.bounds import (
    DecimalBound,
    build_datetime_lookahead,
    build_duration_pattern,
    build_number_lookahead,
)

CoreSchema = Mapping[str, Any]
"""A node of a core schema, which is Pydantic's own description of how to validate a type."""
Schema = dict[str, Any]

_OPERATORS = {"gt": ">", "ge": ">=", "lt": "<", "le": "<="}
_KEYWORDS = {"gt": "exclusiveMinimum", "ge": "minimum", "lt": "exclusiveMaximum", "le": "maximum"}
_FLAGS = {re.ASCII: "a", re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s", re.VERBOSE: "x"}
_FLOAT_DIGITS = 15
"""Pydantic reads a number with a point as a float, which is sure to keep this many digits."""
_MAX_LISTED_MULTIPLES = 200


def make_pattern_schema(pattern: str, summary: str) -> Schema:
    """Returns a schema for strings that fully match `pattern`. Prompts show `summary` instead."""
    return {"type": "string", "pattern": f"^(?:{pattern})$", "$comment": f"format: {summary}"}


@lru_cache(maxsize=256)
def _mark_dialect(pattern: str | re.Pattern[str], engine: str | None) -> str:
    """Returns the pattern, prefixed with its dialect if ECMA-262 would read it differently."""
    dialect = regex.Dialect.PYTHON if engine == "python-re" else regex.Dialect.RUST
    if isinstance(pattern, re.Pattern):
        dialect = regex.Dialect.PYTHON
        flags = "".join(letter for flag, letter in _FLAGS.items() if pattern.flags & flag)
        pattern = f"(?{flags}){pattern.pattern}" if flags else pattern.pattern
    marked = dialect.value + pattern
    try:
        is_alike = regex.parse(marked, search=True) == regex.parse(pattern, search=True)
    except GrammarError:  # the compile reports it, with its place
        return marked
    return pattern if is_alike else marked


def convert_str(core: CoreSchema, config: CoreSchema) -> Schema:
    schema: Schema = {"type": "string"}
    for keyword, name in (("minLength", "min_length"), ("maxLength", "max_length")):
        if (length := core.get(name, config.get(f"str_{name}"))) is not None:
            schema[keyword] = length
    required_patterns = []
    if "pattern" in core:
        engine = core.get("regex_engine", config.get("regex_engine"))
        required_patterns.append(_mark_dialect(core["pattern"], engine))
    is_stripped = core.get("strip_whitespace", config.get("str_strip_whitespace"))
    # Pydantic checks the pattern and the length after it strips whitespace.
    if is_stripped and (required_patterns or schema.get("minLength")):
        required_patterns.append(r"(?u)^(?:\S(?:[\s\S]*\S)?)?$")
    if core.get("ascii_only"):
        required_patterns.append(r"^[\x00-\x7f]*$")
    if required_patterns:
        schema["pattern"] = required_patterns[0]
    return schema | (
        {"allOf": [{"pattern": it} for it in required_patterns[1:]]}
        if required_patterns[1:]
        else {}
    )


def convert_bytes(core: CoreSchema, config: CoreSchema) -> Schema:
    lowest, highest = core.get("min_length", 0), core.get("max_length")
    match config.get("val_json_bytes"):
        case "base64":
            return make_pattern_schema(patterns.build_base64("-_", lowest, highest), "base64url")
        case "hex":
            count = f"{lowest},{'' if highest is None else highest}"
            return make_pattern_schema(f"(?:[0-9A-Fa-f]{{2}}){{{count}}}", "hex")
    schema: Schema = {"type": "string"} | ({"minLength": lowest} if lowest else {})
    if highest is not None:  # the limit counts UTF-8 bytes, not characters
        widths = enumerate((r"\x7f", r"\u07ff", r"\uffff"), 1)
        alternatives = [
            {"pattern": rf"^[\x00-{top}]*$", "maxLength": highest // n} for n, top in widths
        ]
        schema |= {"maxLength": highest, "anyOf": [*alternatives, {"maxLength": highest // 4}]}
        schema["$comment"] = "format: text"
    return schema


def convert_datetime(core: CoreSchema) -> Schema:
    """Converts a date, a time or a datetime."""
    core = _parse_bounds(core)
    name, zone = core["type"].replace("datetime", "date-time"), core.get("tz_constraint")
    lookaheads = [
        build_datetime_lookahead(core[key], is_low=key[0] == "g", strict=key[1] == "t")
        for key in _OPERATORS
        if key in core
    ]
    if zone == "naive":
        name += "-local"
    elif zone is not None:
        lookaheads.append("(?!.*:60)")  # Python has no leap seconds
    elif name != "date":
        name = f"iso-{name}"
    schema = {"type": "string", "format": name}
    return (
        schema | make_pattern_schema("".join(lookaheads) + ".*", _summarize(name, core))
        if lookaheads
        else schema
    )


def convert_timedelta(core: CoreSchema) -> Schema:
    schema = {"type": "string", "format": "iso-duration"}
    if not core.keys() & _OPERATORS:
        return schema
    core, step = _parse_bounds(core), timedelta(microseconds=1)
    lows = [core[key] + step * (key == "gt") for key in ("gt", "ge") if key in core]
    highs = [core[key] - step * (key == "lt") for key in ("lt", "le") if key in core]
    pattern = build_duration_pattern(
        max(lows, default=timedelta.min), min(highs, default=timedelta.max)
    )
    return schema | make_pattern_schema(pattern, _summarize("iso-duration", core))


def convert_url(core: CoreSchema) -> Schema:
    schemes = core.get("allowed_schemes")
    pattern = patterns.build_url(
        schemes,
        needs_host=bool(core.get("host_required") or core.get("default_host")),
        many_hosts=core["type"] == "multi-host-url",
    )
    schema = make_pattern_schema(pattern, f"uri ({' or '.join(schemes[:2])})" if schemes else "uri")
    return schema | ({"maxLength": core["max_length"]} if "max_length" in core else {})


def convert_decimal(core: CoreSchema) -> Schema:
    """Allows a number or a string, with the same constraints on both."""
    digits, places, step = (core.get(it) for it in ("max_digits", "decimal_places", "multiple_of"))
    bounds = {key: Decimal(str(core[key])) for key in _OPERATORS if key in core}
    bounds = {key: value for key, value in bounds.items() if value.is_finite()}
    schema: Schema = {"type": ["number", "string"], **_make_bound_keywords(bounds)}

    layouts: list[tuple[int | None, int | None]] = [(None, places)]  # digits around the point
    if digits is not None and places is not None:
        layouts = [(max(digits - places, 0), min(places, digits))]
    elif digits is not None:
        layouts = [(digits - after, after) for after in range(digits + 1)]
    numbers = [_limit_number_digits(*layout) for layout in layouts]
    texts = "|".join(_limit_string_digits(*layout) for layout in layouts)
    lookaheads = ""
    if layouts[0][0] == 0:  # Pydantic counts 0 as a digit before the point
        numbers, lookaheads = [it | {"not": {"const": 0}} for it in numbers], "(?!-?0$)"
        numbers = [{"anyOf": [{"type": "string"}, it]} for it in numbers]
    if step is not None:
        step = Decimal(str(step)).normalize()
        schema["multipleOf"] = _to_json_bound(step, True)
        room = _FLOAT_DIGITS + min(int(step.as_tuple().exponent), 0)
        numbers = [{"allOf": [it, _limit_number_digits(room, None)]} for it in numbers]
        lookaheads += rf"(?!-?\d{{{max(room, 1) + 1}}})(?={_build_multiples(step) or 0}$)"
    if numbers != [{}]:
        schema["anyOf"] = numbers
    is_free = not bounds and "anyOf" not in schema
    pattern = (
        patterns.NUMBER if is_free else f"{lookaheads}{_build_lookaheads(bounds)}-?(?:{texts})"
    )
    limits = [f"{places} places"] * (places is not None) + [f"{digits} digits"] * bool(digits)
    summary = f"decimal, at most {' and '.join(limits)}" if limits else "decimal"
    return make_pattern_schema(pattern, summary) | schema


def convert_fraction(core: CoreSchema) -> Schema:
    """Allows a number or a string such as "1/3". No pattern can bound the string, so a bounded
    fraction must be a number.
    """
    ratios = {key: core[key].as_integer_ratio() for key in _OPERATORS if key in core}
    if bounds := {key: Decimal(top) / bottom for key, (top, bottom) in ratios.items()}:
        return {"type": "number", **_make_bound_keywords(bounds)}
    return make_pattern_schema(patterns.FRACTION, "fraction") | {"type": ["number", "string"]}


def convert_number_key(schema: Schema) -> Schema:
    """Returns the schema of the dict keys that spell a number which is valid against `schema`."""
    bounds = {key: Decimal(str(schema[it])) for key, it in _KEYWORDS.items() if it in schema}
    lookaheads = _build_lookaheads(bounds)
    if "multipleOf" in schema and (
        multiples := _build_multiples(Decimal(str(schema["multipleOf"])))
    ):
        lookaheads += f"(?={multiples}$)"
    if schema["type"] == "integer":
        pattern = f"{lookaheads}(?:0|-?[1-9]\\d*)"
    else:
        pattern = (
            f"{lookaheads}-?{_limit_string_digits(None, None)}" if lookaheads else patterns.NUMBER
        )
    return make_pattern_schema(pattern, _summarize(schema["type"], bounds))


def _parse_bounds(core: CoreSchema) -> CoreSchema:
    """Parses each bound as the type itself: a `timedelta` bound may be given in seconds."""
    read = SchemaValidator({"type": core["type"]}).validate_python
    return {**core, **{key: read(core[key]) for key in _OPERATORS if key in core}}


def _make_bound_keywords(bounds: Mapping[str, Decimal]) -> Schema:
    return {_KEYWORDS[key]: _to_json_bound(value, key[0] == "g") for key, value in bounds.items()}


def _build_lookaheads(bounds: Mapping[str, Decimal]) -> str:
    lookaheads = []
    for key, value in bounds.items():
        bound = DecimalBound(value, strict=key[1] == "t")
        lookaheads.append(
            build_number_lookahead(bound, None)
            if key[0] == "g"
            else build_number_lookahead(None, bound)
        )
    return "".join(lookaheads)


def _build_multiples(step: Decimal) -> str | None:
    """Matches the multiples of `step` by their last digits. Returns None for a step such as 3."""
    for whole_digits in range(10):
        count, rest = divmod(10**whole_digits, step)
        if not rest:
            break
    else:
        return None
    if step.normalize().as_tuple().digits == (1,) and step < 1:
        return rf"-?\d+(?:\.\d{{1,{-step.adjusted()}}}0*)?"
    if count > _MAX_LISTED_MULTIPLES:
        return None
    endings = []
    for value in (step * times for times in range(int(count))):
        whole, _, fraction = f"{value.normalize():f}".partition(".")
        start = rf"(?:\d*{whole.zfill(whole_digits)}|{whole})" if whole_digits else r"\d+"
        endings.append(start + (rf"\.{fraction}0*" if fraction else r"(?:\.0+)?"))
    return f"-?(?:{'|'.join(endings)})"


def _limit_number_digits(before: int | None, after: int | None) -> Schema:
    schema: Schema = {} if after is None else {"multipleOf": float(f"1e-{after}") if after else 1}
    if before is not None:
        schema |= {"exclusiveMinimum": -(10**before), "exclusiveMaximum": 10**before}
    return schema


def _limit_string_digits(before: int | None, after: int | None) -> str:
    whole = patterns.UNSIGNED_INTEGER if before is None else "0"
    if before:
        whole = rf"(?:0|[1-9]\d{{0,{before - 1}}})"
    return whole + ("" if after == 0 else rf"(?:\.\d{{1,{after or ''}}})?")


def _to_json_bound(value: Decimal, is_low: bool) -> int | float:
    """Converts a bound to a JSON number, rounding inwards if no float equals it."""
    if value == value.to_integral_value():
        return int(value)
    near = float(value)
    is_outside = Decimal(repr(near)) < value if is_low else Decimal(repr(near)) > value
    return math.nextafter(near, math.inf if is_low else -math.inf) if is_outside else near


def _summarize(name: str, core: CoreSchema) -> str:
    return ", ".join(
        [name, *(f"{sign} {core[key]}" for key, sign in _OPERATORS.items() if key in core)]
    )
