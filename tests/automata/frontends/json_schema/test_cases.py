"""The examples in this folder's data files, and schemas as large as real ones."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path
from typing import Annotated, Literal

import jsonschema
import pydantic
import pytest
import yaml

from edge_automata import GrammarError
from tests.automata.frontends.json_schema.harness import compiled, spell
from tests.automata.frontends.json_schema.oracle import random_answer

HERE = Path(__file__).parent
CASES = yaml.safe_load((HERE / "cases.yaml").read_bytes())
REFUSALS = yaml.safe_load((HERE / "refusals.yaml").read_bytes())
FAULTS = [json.loads(line) for line in (HERE / "reported_faults.jsonl").read_bytes().splitlines()]


def validator_passes(schema, text):
    try:
        value = json.loads(text)
    except ValueError:
        return False
    return jsonschema.validators.validator_for(schema)(schema).is_valid(value)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case(case):
    grammar = compiled(case["schema"], **case.get("options", {}))
    rejected = case.get("reject", []) + case.get("valid", [])
    assert [text for text in case["accept"] + rejected if grammar.accepts(text)] == case["accept"]
    if case.get("oracle", True):
        passed = [text for text in rejected if validator_passes(case["schema"], text)]
        assert passed == case.get("valid", [])


@pytest.mark.parametrize("case", FAULTS, ids=lambda case: case["id"])
def test_reported_fault(case):
    grammar = compiled(case["grammar"], extra_keys=True, whitespace="flexible")
    texts = case["accept"] + case["reject"]
    assert [text for text in texts if grammar.accepts(text)] == case["accept"]


@pytest.mark.parametrize(("schema", "place", "words"), REFUSALS, ids=range(len(REFUSALS)))
def test_refusal(schema, place, words):
    with pytest.raises(GrammarError, match=words) as refusal:
        compiled(schema)
    assert refusal.value.place == place


def test_a_pydantic_model():
    class Cat(pydantic.BaseModel):
        kind: Literal["cat"]
        lives: int = pydantic.Field(gt=0, le=9)

    class Dog(pydantic.BaseModel):
        kind: Literal["dog"]
        weight: float = pydantic.Field(gt=0, lt=100)

    class Home(pydantic.BaseModel):
        pet: Annotated[Cat | Dog, pydantic.Field(discriminator="kind")]
        rooms: dict[Literal["hall", "attic"], tuple[Literal[1, 2], bool]]
        tags: set[Annotated[str, pydantic.Field(max_length=1)]]
        annex: "Home | None" = None

    grammar, rng = compiled(Home), random.Random(0)
    answers = [answer for _ in range(20) if (answer := random_answer(grammar, rng))]
    homes = [Home.model_validate_json(answer, strict=True) for answer in answers]
    assert {type(home.pet) for home in homes} == {Cat, Dog}


def test_many_optional_properties():
    keys = [f"field_{number * 7 % 600}" for number in range(600)]
    grammar = compiled({"properties": {key: {"type": "integer"} for key in keys}})
    assert grammar.accepts(spell(dict.fromkeys(keys[::7], 1)))
    assert not grammar.accepts(spell({keys[599]: "1"}))


@pytest.mark.parametrize("as_branches", [False, True])
def test_many_listed_values(as_branches):
    values = [f"value {number}" for number in range(5_400)]
    branches = [{"const": value, "title": value} for value in [*values, "value 7"]]
    grammar = compiled({"oneOf": branches} if as_branches else {"enum": values})
    assert grammar.accepts('"value 5399"')
    assert not grammar.accepts('"value 5400"')
    assert grammar.accepts('"value 7"') != as_branches


def test_a_length_of_a_million():
    grammar = compiled({"maxLength": 1_000_000})
    assert grammar.accepts(spell("a" * 1_000_000))
    assert not grammar.accepts(spell("a" * 1_000_001))


def test_many_conditions_on_one_key_and_many_dependencies():
    conditions = [
        {"if": {"properties": {"k": {"const": at}}}, "then": {"required": [f"a{at}"]}}
        for at in range(30)
    ]
    grammar = compiled(
        {
            "properties": {"k": {}, **{f"{c}{at}": {} for at in range(30) for c in "ab"}},
            "dependentRequired": {f"a{at}": [f"b{at}"] for at in range(30)},
            "allOf": conditions,
        }
    )
    assert grammar.accepts('{"k": 7, "a7": 1, "b7": 1, "b9": 1}')
    assert not grammar.accepts('{"k": 7, "a7": 1, "b9": 1}')
    assert not grammar.accepts('{"k": 7, "a8": 1, "b8": 1}')


def test_any_key_order_has_a_limit():
    with pytest.raises(GrammarError, match=r"#/items: .* up to 10 keys that depend"):
        limited = {"properties": {"a": {}}, "dependentRequired": {"a": list("bcdefghijk")}}
        compiled({"items": limited}, key_order="any")


def test_nesting_has_a_limit():
    schema = {}
    for _ in range(101):
        schema = {"items": schema}
    assert compiled(schema["items"]).accepts("[[1]]")
    with pytest.raises(GrammarError, match="deeper than 100") as refusal:
        compiled(schema)
    assert refusal.value.place == "#" + "/items" * 101


def test_a_long_chain_of_references_is_refused():
    links = {str(at): {"$ref": f"#/$defs/{at + 1}"} for at in range(2_000)}
    with pytest.raises(GrammarError, match=r"#/\$ref: .* too deeply"):
        compiled({"$ref": "#/$defs/0", "$defs": {**links, "2000": {"type": "null"}}})


def test_a_dict_used_under_two_identifiers_means_two_things():
    shared = {"$ref": "#/$defs/own"}
    parts = {
        name: {"$id": name, "$defs": {"own": {"const": name}, "shared": shared}} for name in "ab"
    }
    items = [{"$ref": f"{name}#/$defs/shared"} for name in "ab"]
    grammar = compiled({"$defs": parts, "prefixItems": items})
    assert grammar.accepts('["a", "b"]')
    assert not grammar.accepts('["a", "a"]')


def test_the_tables_do_not_depend_on_the_hash_seed(tmp_path):
    script = """
import random, sys
from tests.automata.frontends.json_schema.generated import random_schema
from tests.automata.frontends.json_schema.harness import GrammarError, compiled
for seed in range(30):
    try:
        compiled(random_schema(random.Random(seed))).save(f"{sys.argv[1]}/{seed}.grammar")
    except GrammarError:
        pass
"""
    stored = []
    for seed in "12":
        (folder := tmp_path / seed).mkdir()
        environment = {**os.environ, "PYTHONHASHSEED": seed}
        command = [sys.executable, "-c", script, folder]
        subprocess.run(command, cwd=HERE.parents[3], env=environment, check=True)
        stored.append({file.name: file.read_bytes() for file in folder.iterdir()})
    assert len(stored[0]) > 15
    assert stored[0] == stored[1]
