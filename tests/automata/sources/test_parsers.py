import json
import sys

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_automata import (
    GrammarError,
)
from edge_automata.frontends.strict_json import parse_json
from edge_automata.sources.strict_yaml import parse_yaml


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("[no, on, yes, Off, y]", ["no", "on", "yes", "Off", "y"]),
        ("[2026-12-25, 12:30, 1_000, =]", ["2026-12-25", "12:30", "1_000", "="]),
        ("[1e3, -.5, 0x1F, +7, 0, '1', !!str 2]", [1000.0, -0.5, 31, 7, 0, "1", "2"]),
        ("[true, False, null, ~, 'true']", [True, False, None, None, "true"]),
        ("{200: a, true: b, null: c, 1.0: d}", {"200": "a", "true": "b", "null": "c", "1.0": "d"}),
        ("[&a {x: 1, y: 2}, {y: 3, <<: *a}]", [{"x": 1, "y": 2}, {"y": 3, "x": 1}]),
        ("---\na: |\n  1\n---\n", {"a": "1\n"}),
    ],
)
def test_yaml_is_read_as_version_1_2(text, value):
    assert json.dumps(parse_yaml(text)) == json.dumps(value)


keys = st.text(st.sampled_from('ab"\\:{[]}, \nNé'), max_size=5)
scalars = st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | keys


@settings(derandomize=True, deadline=None)
@given(st.lists(st.recursive(scalars, lambda v: st.lists(v) | st.dictionaries(keys, v))))
def test_what_other_libraries_write_is_read_back(value):
    assert parse_json(json.dumps(value)) == value
    assert parse_yaml(yaml.safe_dump(value)) == value


@pytest.mark.parametrize("parse", [parse_json, parse_yaml])
@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("9999999999999999.0", 9999999999999999),
        ("9.223372036854775807e18", 2**63 - 1),
        ("-12345678901234567890123.0", -12345678901234567890123),
        ("1.7976931348623157e308", sys.float_info.max),
        ("0.100", 0.1),
        ("0e-99999999999999999999", 0),
    ],
)
def test_a_number_is_read_as_written(parse, written, value):
    assert parse(f'{{"maximum": {written}}}') == {"maximum": value}


@pytest.mark.parametrize("parse", [parse_json, parse_yaml])
@pytest.mark.parametrize("written", ["1e-400", "0.10000000000000001", "1.0000000000000000000001"])
def test_a_fraction_is_never_rounded_where_it_constrains(parse, written):
    assert parse(f'{{"default": {written}}}') == {"default": float(written)}
    assert parse(f'{{"examples": [{{"max_temp": {written}}}]}}')["examples"][0][
        "max_temp"
    ] == float(written)
    for text, place in [('{"minimum": N}', "#/minimum"), ('{"enum": [{"a": N}]}', "#/enum/0/a")]:
        with pytest.raises(GrammarError, match=f"Write {float(written)} if") as refusal:
            parse(text.replace("N", written))
        assert refusal.value.place == place
