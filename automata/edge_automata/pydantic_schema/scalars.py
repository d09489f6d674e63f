"""The JSON Schemas of scalar types, each from the constraints in its Pydantic core schema."""

import math
import re
from collections.abc import Mapping
from datetime import timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any

from pydantic_core import SchemaValidator

from edge_automata import regex
from edge_automata.errors import GrammarError
from edge_automata.pydantic_schema import patterns
from edge_automata.pydantic_schema.bounds import (
    Bound,
    duration_within,
    moment_within,
    number_within,
)

Core = Mapping[str, Any]
"""A node of a core schema, which is what Pydantic validates by."""
Schema = dict[str, Any]

_SIGNS = {"gt": ">", "ge": ">=", "lt": "<", "le": "<="}
_KEYWORDS = {"gt": "exclusiveMinimum", "ge": "minimum", "lt": "exclusiveMaximum", "le": "maximum"}
_FLAGS = {re.ASCII: "a", re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s", re.VERBOSE: "x"}
_FLOAT_DIGITS = 15
"""Pydantic reads a number with a point as a float, which keeps so many digits for sure."""
_LISTED_FRACTIONS = 200


def summed_up(pattern: str, summary: str) -> Schema:
    """A string that matches as a whole. A prompt shows `summary` in place of the long pattern."""
    return {"type": "string", "pattern": f"^(?:{pattern})$", "$comment": f"format: {summary}"}


@lru_cache(maxsize=256)
def user_pattern(pattern: str | re.Pattern[str], engine: str | None) -> str:
    """The pattern, with a prefix that names its engine if ECMA-262 would read it differently."""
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


def text(core: Core, config: Core) -> Schema:
    schema: Schema = {"type": "string"}
    for keyword, name in (("minLength", "min_length"), ("maxLength", "max_length")):
        if (length := core.get(name, config.get(f"str_{name}"))) is not None:
            schema[keyword] = length
    wanted = []
    if "pattern" in core:
        engine = core.get("regex_engine", config.get("regex_engine"))
        wanted.append(user_pattern(core["pattern"], engine))
    is_stripped = core.get("strip_whitespace", config.get("str_strip_whitespace"))
    if is_stripped and (wanted or schema.get("minLength")):  # which hold after the stripping
        wanted.append(r"(?u)^(?:\S(?:[\s\S]*\S)?)?$")
    if core.get("ascii_only"):
        wanted.append(r"^[\x00-\x7f]*$")
    if wanted:
        schema["pattern"] = wanted[0]
    return schema | ({"allOf": [{"pattern": it} for it in wanted[1:]]} if wanted[1:] else {})


def binary(core: Core, config: Core) -> Schema:
    least, most = core.get("min_length", 0), core.get("max_length")
    match config.get("val_json_bytes"):
        case "base64":
            return summed_up(patterns.base64("-_", least, most), "base64url")
        case "hex":
            count = f"{least},{'' if most is None else most}"
            return summed_up(f"(?:[0-9A-Fa-f]{{2}}){{{count}}}", "hex")
    schema: Schema = {"type": "string"} | ({"minLength": least} if least else {})
    if most is not None:  # which counts bytes of UTF-8
        widths = enumerate((r"\x7f", r"\u07ff", r"\uffff"), 1)
        ways = [{"pattern": rf"^[\x00-{top}]*$", "maxLength": most // n} for n, top in widths]
        schema |= {"maxLength": most, "anyOf": [*ways, {"maxLength": most // 4}]}
        schema["$comment"] = "format: text"
    return schema


def moment(core: Core) -> Schema:
    """A date, a time or a datetime."""
    core = _with_typed_bounds(core)
    name, zone = core["type"].replace("datetime", "date-time"), core.get("tz_constraint")
    looks = [
        moment_within(core[key], is_low=key[0] == "g", strict=key[1] == "t")
        for key in _SIGNS
        if key in core
    ]
    if zone == "naive":
        name += "-local"
    elif zone is not None:
        looks.append("(?!.*:60)")  # Python has no leap seconds
    elif name != "date":
        name = f"iso-{name}"
    schema = {"type": "string", "format": name}
    return schema | summed_up("".join(looks) + ".*", _summary(name, core)) if looks else schema


def duration(core: Core) -> Schema:
    schema = {"type": "string", "format": "iso-duration"}
    if not core.keys() & _SIGNS:
        return schema
    core, step = _with_typed_bounds(core), timedelta(microseconds=1)
    lows = [core[key] + step * (key == "gt") for key in ("gt", "ge") if key in core]
    highs = [core[key] - step * (key == "lt") for key in ("lt", "le") if key in core]
    pattern = duration_within(max(lows, default=timedelta.min), min(highs, default=timedelta.max))
    return schema | summed_up(pattern, _summary("iso-duration", core))


def url(core: Core) -> Schema:
    schemes = core.get("allowed_schemes")
    pattern = patterns.url(
        schemes,
        needs_host=bool(core.get("host_required") or core.get("default_host")),
        many_hosts=core["type"] == "multi-host-url",
    )
    schema = summed_up(pattern, f"uri ({' or '.join(schemes[:2])})" if schemes else "uri")
    return schema | ({"maxLength": core["max_length"]} if "max_length" in core else {})


def decimal(core: Core) -> Schema:
    """A number or a string, under the same limits."""
    digits, places, step = (core.get(it) for it in ("max_digits", "decimal_places", "multiple_of"))
    bounds = {key: Decimal(str(core[key])) for key in _SIGNS if key in core}
    bounds = {key: value for key, value in bounds.items() if value.is_finite()}
    schema: Schema = {"type": ["number", "string"], **_bound_keywords(bounds)}

    layouts: list[tuple[int | None, int | None]] = [(None, places)]  # digits around the point
    if digits is not None and places is not None:
        layouts = [(max(digits - places, 0), min(places, digits))]
    elif digits is not None:
        layouts = [(digits - after, after) for after in range(digits + 1)]
    numbers = [_number_layout(*layout) for layout in layouts]
    texts = "|".join(_text_layout(*layout) for layout in layouts)
    looks = ""
    if layouts[0][0] == 0:  # Pydantic counts 0 as a digit before the point
        numbers, looks = [it | {"not": {"const": 0}} for it in numbers], "(?!-?0$)"
        numbers = [{"anyOf": [{"type": "string"}, it]} for it in numbers]
    if step is not None:
        step = Decimal(str(step)).normalize()
        schema["multipleOf"] = _number(step, True)
        room = _FLOAT_DIGITS + min(int(step.as_tuple().exponent), 0)
        numbers = [{"allOf": [it, _number_layout(room, None)]} for it in numbers]
        looks += rf"(?!-?\d{{{max(room, 1) + 1}}})(?={_multiples(step) or 0}$)"
    if numbers != [{}]:
        schema["anyOf"] = numbers
    is_free = not bounds and "anyOf" not in schema
    pattern = patterns.NUMBER if is_free else f"{looks}{_within(bounds)}-?(?:{texts})"
    limits = [f"{places} places"] * (places is not None) + [f"{digits} digits"] * bool(digits)
    summary = f"decimal, at most {' and '.join(limits)}" if limits else "decimal"
    return summed_up(pattern, summary) | schema


def fraction(core: Core) -> Schema:
    """A number, or a string such as "1/3". No pattern can hold the string to bounds."""
    ratios = {key: core[key].as_integer_ratio() for key in _SIGNS if key in core}
    if bounds := {key: Decimal(top) / bottom for key, (top, bottom) in ratios.items()}:
        return {"type": "number", **_bound_keywords(bounds)}
    return summed_up(patterns.FRACTION, "fraction") | {"type": ["number", "string"]}


def number_key(schema: Schema) -> Schema:
    """The keys that spell a number of a JSON Schema."""
    bounds = {key: Decimal(str(schema[it])) for key, it in _KEYWORDS.items() if it in schema}
    looks = _within(bounds)
    if "multipleOf" in schema and (multiples := _multiples(Decimal(str(schema["multipleOf"])))):
        looks += f"(?={multiples}$)"
    if schema["type"] == "integer":
        pattern = f"{looks}(?:0|-?[1-9]\\d*)"
    else:
        pattern = f"{looks}-?{_text_layout(None, None)}" if looks else patterns.NUMBER
    return summed_up(pattern, _summary(schema["type"], bounds))


def _with_typed_bounds(core: Core) -> Core:
    """A bound may be anything that the type reads, such as seconds for a `timedelta`."""
    read = SchemaValidator({"type": core["type"]}).validate_python
    return {**core, **{key: read(core[key]) for key in _SIGNS if key in core}}


def _bound_keywords(bounds: Mapping[str, Decimal]) -> Schema:
    return {_KEYWORDS[key]: _number(value, key[0] == "g") for key, value in bounds.items()}


def _within(bounds: Mapping[str, Decimal]) -> str:
    looks = []
    for key, value in bounds.items():
        bound = Bound(value, strict=key[1] == "t")
        looks.append(number_within(bound, None) if key[0] == "g" else number_within(None, bound))
    return "".join(looks)


def _multiples(step: Decimal) -> str | None:
    """The multiples of a step, told by their last digits. None for a step such as 3."""
    for whole_digits in range(10):
        count, rest = divmod(10**whole_digits, step)
        if not rest:
            break
    else:
        return None
    if step.normalize().as_tuple().digits == (1,) and step < 1:
        return rf"-?\d+(?:\.\d{{1,{-step.adjusted()}}}0*)?"
    if count > _LISTED_FRACTIONS:
        return None
    endings = []
    for value in (step * times for times in range(int(count))):
        whole, _, fraction = f"{value.normalize():f}".partition(".")
        start = rf"(?:\d*{whole.zfill(whole_digits)}|{whole})" if whole_digits else r"\d+"
        endings.append(start + (rf"\.{fraction}0*" if fraction else r"(?:\.0+)?"))
    return f"-?(?:{'|'.join(endings)})"


def _number_layout(before: int | None, after: int | None) -> Schema:
    schema: Schema = {} if after is None else {"multipleOf": float(f"1e-{after}") if after else 1}
    if before is not None:
        schema |= {"exclusiveMinimum": -(10**before), "exclusiveMaximum": 10**before}
    return schema


def _text_layout(before: int | None, after: int | None) -> str:
    whole = patterns.WHOLE if before is None else "0"
    if before:
        whole = rf"(?:0|[1-9]\d{{0,{before - 1}}})"
    return whole + ("" if after == 0 else rf"(?:\.\d{{1,{after or ''}}})?")


def _number(value: Decimal, is_low: bool) -> int | float:
    """A bound as a JSON number. Where no float spells it, the nearest one within it."""
    if value == value.to_integral_value():
        return int(value)
    near = float(value)
    is_outside = Decimal(repr(near)) < value if is_low else Decimal(repr(near)) > value
    return math.nextafter(near, math.inf if is_low else -math.inf) if is_outside else near


def _summary(name: str, core: Core) -> str:
    return ", ".join(
        [name, *(f"{sign} {core[key]}" for key, sign in _SIGNS.items() if key in core)]
    )
