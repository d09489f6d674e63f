"""String formats, against the standard library."""

import datetime
import ipaddress
import json
import random
import re
import uuid

import pytest

from tests.automata.frontends.json_schema.harness import compiled, spell
from tests.automata.frontends.json_schema.oracle import random_answer

PARSERS = {
    "date": datetime.date.fromisoformat,
    "ipv4": ipaddress.IPv4Address,
    "ipv6": ipaddress.IPv6Address,
    "uuid": uuid.UUID,
}


def parses(name, text):
    try:
        PARSERS[name](text)
    except ValueError:
        return False
    return True


@pytest.mark.parametrize("name", PARSERS)
def test_what_is_written_parses(name):
    grammar, rng = compiled({"type": "string", "format": name}), random.Random(0)
    answers = [random_answer(grammar, rng) for _ in range(60)]
    assert [answer for answer in answers if not parses(name, answer[1:-1])] == []


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("time", "23:59:60.{}Z"),
        ("time-local", "08:30:00.{}"),
        ("iso-time", "08:30:00.{}+01:00"),
        ("date-time", "2025-03-14T08:30:00.{}Z"),
        ("date-time-local", "2025-03-14T08:30:00.{}"),
        ("iso-date-time", "2025-03-14T08:30:00.{}"),
        ("iso-duration", "PT1.{}S"),
    ],
)
def test_a_fraction_of_a_second_has_up_to_nine_digits(name, text):
    grammar = compiled({"format": name})
    counts = [count for count in range(60) if grammar.accepts(spell(text.format("0" * count)))]
    assert counts == list(range(1, 10))


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_regex_is_one_that_python_compiles():
    def compiles(text):
        try:
            return bool(re.compile(text))
        except re.error:
            return False

    grammar, rng = compiled({"type": "string", "format": "regex"}), random.Random(0)
    pieces = [*"a(())[[]]^$*+?|-.\\{}", "(?:", "z-a", "a-z", "{2,10}", "{10,2}", "\\d", "\\b"]
    texts = ["".join(rng.choices(pieces, k=rng.randint(0, 7))) for _ in range(4_000)]
    taken = [text for text in texts if grammar.accepts(spell(text))]
    taken += [json.loads(it) for it in (random_answer(grammar, rng) for _ in range(20)) if it]
    assert len(taken) > 500 and all(map(compiles, taken))
    usual = [r"^error: .*$", r"[a-z]+\d{2}", r"^(?!x)(a|(b[^\s/-]{12,15}?))\.json$", "é|[+-]"]
    assert all(grammar.accepts(spell(text)) for text in usual)
    bounds = [f"a{{{low},{high}}}" for low in range(0, 100, 3) for high in range(0, 130, 4)]
    assert [text for text in bounds if grammar.accepts(spell(text)) != compiles(text)] == []


def test_an_international_address_has_any_letters_before_its_domain():
    grammar = compiled({"format": "idn-email"})
    texts = ["zoë.李@example.com", "zoë", "a b@example.com", "a..b@example.com"]
    assert [text for text in texts if grammar.accepts(spell(text))] == texts[:1]


def test_the_calendar():
    grammar = compiled({"format": "date"})
    days = [f"{year:04}-02-29" for year in range(10_000)]
    days += [f"2031-{month:02}-{day:02}" for month in range(14) for day in range(33)]
    assert [day for day in days if grammar.accepts(spell(day)) != parses("date", day)] == []


def test_ipv6_addresses():
    grammar, rng = compiled({"format": "ipv6"}), random.Random(0)
    pieces = ["", "0", "a1", "FFFF", "b", "c", "12345", "1.2.3.4"]
    texts = [":".join(rng.choices(pieces, k=rng.randint(1, 9))) for _ in range(3_000)]
    assert sum(parses("ipv6", text) for text in texts) > 100
    assert [text for text in texts if grammar.accepts(spell(text)) != parses("ipv6", text)] == []


@pytest.mark.parametrize(
    ("name", "valid", "invalid"),
    [
        ("relative-json-pointer", "0+1/a", "0+/a"),
        ("relative-json-pointer", "2-1#", "-1#"),
        ("hostname", "a." * 127, "a." * 127 + "a"),
        ("time", "08:30:00.0000000000Z", "08:30:00.Z"),
        ("duration", "P0000000000001D", "P1"),
        ("uri", "http://a:123456", "http://a:b"),
    ],
)
def test_a_valid_text_that_is_never_written_does_not_fail_its_format(name, valid, invalid):
    for narrowing in ({}, {"enum": [valid, invalid]}, {"minLength": min(len(valid), len(invalid))}):
        grammar = compiled({**narrowing, "not": {"format": name}})
        assert [text for text in (valid, invalid) if grammar.accepts(spell(text))] == [invalid]
