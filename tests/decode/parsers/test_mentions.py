from decimal import Decimal

import pytest

from edge_decode.parsers.mentions import find_durations, find_numbers, match_entry, split_name


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("from -5 to 1,500.25", ["-5", "1500.25"]),
        ("seats 11,12 and 3-4", ["11", "12", "3", "4"]),
        ("V12 at 3e-5 or .5", ["12", "3e-5", "0.5"]),
        ("2.5k or 50 million, 3 km", ["2500", "50000000", "3"]),
        ("Twenty-two, minus four, often", ["22", "-4"]),
        ("a hundred and five or two thousand three hundred", ["105", "2300"]),
        ("seventeen, someone, sixty", ["17", "60"]),
    ],
)
def test_numbers(text, numbers):
    assert [each.value for each in find_numbers(text)] == list(map(Decimal, numbers))


@pytest.mark.parametrize(
    ("text", "minutes"),
    [
        ("half an hour", [30]),
        ("an hour and a half", [90]),
        ("two and a half hours", [150]),
        ("one hour and ten minutes", [70]),
        ("a quarter of an hour, then a 5-minute break", [15, 5]),
        ("three quarters of an hour", [45]),
        ("90 secs or 1.5 hrs", [1.5, 90]),
        ("Amin has 3 mints", []),
    ],
)
def test_durations(text, minutes):
    assert [each.value / 60 for each in find_durations(text)] == minutes


def test_names_split_into_words():
    assert split_name("GetHTTPStatus2 set_timer Malmö") == [
        *("get", "http", "status", "2", "set", "timer", "malmö")
    ]


@pytest.mark.parametrize(
    ("wanted", "entry"),
    [("carol", "Carol"), ("Ken", "Ken Sato"), ("Caroline", None), ("Car", None), ("Al", None)],
)
def test_a_name_matches_one_entry_or_none(wanted, entry):
    assert match_entry(wanted, ("Carol", "Ken Sato", "Al Roy", "Al Wu")) == entry
