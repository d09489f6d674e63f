"""A varied example must still be true. Each test's own rule for its labels is the oracle."""

import re
from random import Random

from edge_automata import JsonSchema
from edge_decode.examples.example import Example
from edge_export.tuning.augmentation import Augmenter

TEXT = {"type": "string"}


def vary(properties, pairs, **lists):
    examples = [Example(*pair) for pair in pairs]
    augmenter, random = (
        Augmenter(JsonSchema({"properties": properties}), examples, lists),
        Random(0),
    )
    return [augmenter.vary(index % len(examples), random) for index in range(300)]


def test_numbers_options_and_names_change_in_prompt_and_label_alike():
    properties = {
        "minutes": {"type": "integer", "minimum": 1, "maximum": 180},
        "room": {"enum": ["hall", "living_room", "attic"]},
        "who": TEXT | {"x-edge-list": "names"},
    }
    pairs = [
        ("Ada: 5 minutes in the hall", {"minutes": 5, "room": "hall", "who": "Ada"}),
        (
            "Bo Ek: 2 hours in the living room",
            {"minutes": 120, "room": "living_room", "who": "Bo Ek"},
        ),
        ("Cyril: 9 minutes in the hall", {"minutes": 9, "room": "hall", "who": "Cyril"}),
    ]
    varied = vary(properties, pairs, names=["Zoe"])
    for example in varied:
        who, count, unit, room = re.fullmatch(
            r"(.+): (\d+) (\w+) in the (.+)", example.prompt
        ).groups()
        minutes = int(count) * (60 if unit == "hours" else 1)
        assert example.value == {"minutes": minutes, "room": room.replace(" ", "_"), "who": who}
    seen = {key: {example.value[key] for example in varied} for key in properties}
    assert len(seen["minutes"]) > 20
    assert "attic" in seen["room"]
    assert seen["who"] > {"Ada", "Bo Ek", "Cyril", "Zoe"}


def test_a_value_that_decides_another_is_swapped_only_for_its_own_kind():
    aisles = {"milk": "dairy", "cheese": "dairy", "apples": "fruit", "pears": "fruit"}
    pairs = [(f"{i} buy {it}", {"item": it, "aisle": aisles[it]}) for i, it in enumerate(aisles)]
    varied = vary({"item": TEXT, "aisle": {"enum": ["dairy", "fruit"]}}, pairs)
    assert all(aisles[it.value["item"]] == it.value["aisle"] for it in varied)
    assert len({it.prompt for it in varied}) == 8


def test_a_label_that_is_worked_out_stays_true():
    random, number = Random(1), {"type": "integer"}
    orders = [(random.randint(2, 9), random.randint(11, 19)) for _ in range(40)]
    pairs = [(f"{n} at {p}", {"count": n, "price": p, "total": n * p}) for n, p in orders]
    for it in vary(dict.fromkeys(("count", "price", "total"), number), pairs):
        assert it.value["count"] * it.value["price"] == it.value["total"]
    stores = {"milk": "fridge", "eggs": "fridge", "rice": None, "pasta": None}
    pairs = [(f"{i} buy {it}", {"item": it, "store": stores[it]}) for i in "abcde" for it in stores]
    pairs.append(("f buy salt", {"item": "salt", "store": None}))
    for it in vary({"item": TEXT, "store": {"enum": ["fridge", None]}}, pairs):
        assert stores.get(it.value["item"]) == it.value["store"]


def test_the_entries_of_a_list_vary_beside_a_field_that_is_not_copied():
    names = ["Ada", "Bo", "Cyril", "Dee"]
    pairs = [(f"{it}, May {i}", {"who": it, "day": f"05-0{i}"}) for i, it in enumerate(names, 1)]
    varied = vary({"who": TEXT | {"x-edge-list": "names"}, "day": TEXT}, pairs, names=["Zoe"])
    assert all(it.prompt == f"{it.value['who']}, May {it.value['day'][-1]}" for it in varied)
    assert any(it.value["who"] == "Zoe" for it in varied)


def test_a_value_that_cannot_be_changed_alone_stays():
    pairs = [
        ("2 at 2 o'clock", {"people": "2"}),
        ("7 at 7 o'clock", {"people": "7"}),
        ("to New York", {"city": "New York", "last": "York"}),
        ("to Old Town", {"city": "Old Town", "last": "Town"}),
        ("greet Ada", {"who": "Ada", "note": "Hello, Ada"}),
        ("greet Bo", {"who": "Bo", "note": "Hello, Bo"}),
        ("no thanks", None),
    ]
    properties = dict.fromkeys(("people", "city", "last", "who", "note"), TEXT)
    assert all((it.prompt, it.value) in pairs for it in vary(properties, pairs))
