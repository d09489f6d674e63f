"""Grammars of Pydantic types against Pydantic: what one admits, the other accepts."""

import base64
import dataclasses
import ipaddress
import json
import random
import re
from collections import Counter, OrderedDict, deque
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum, IntEnum
from fractions import Fraction
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple
from uuid import UUID

import pydantic
import pytest
from pydantic import (
    AfterValidator,
    AliasChoices,
    AliasPath,
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    RootModel,
    StringConstraints,
    Tag,
    ValidationError,
    create_model,
)
from typing_extensions import TypedDict

from edge_automata import GrammarError, JsonSchema, compile_grammar
from edge_automata.frontends.specs.serialization import dump_spec, load_spec
from tests.automata.frontends.json_schema.harness import byte_vocabulary, spell
from tests.automata.frontends.json_schema.oracle import random_answer

CASES = Path(__file__).with_name("reported_defaults.jsonl").read_bytes().splitlines()
WALKS = 40
OSLO = timezone(timedelta(hours=2))
NOON = datetime(2025, 6, 2, 12, 0, 0, 500_000)
V4 = "7c1e52a0-3b9d-4f68-9a14-d05e6c2b8f73"


class Priority(IntEnum):
    LOW = 1
    HIGH = 3


class Colour(str, Enum):
    RED = "red"
    BLUE = "blue"


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    coat: Literal["black"] = "black"


class WhiteCat(BaseModel):
    kind: Literal["cat"] = "cat"
    coat: Literal["white"] = "white"


class Dog(BaseModel):
    kind: Literal["dog", "puppy"] = "dog"
    age: int = 0


class Leaf(BaseModel):
    kind: Literal["leaf"] = Field("leaf", alias="type")


class Branch(BaseModel):
    kind: Literal["branch"] = Field("branch", alias="type")
    child: "Annotated[Leaf | Branch, Field(discriminator='kind')]"


class Empty(BaseModel):
    pass


class Aliased(BaseModel):
    first: int = Field(validation_alias=AliasPath("names", 1))
    street: bool = Field(validation_alias=AliasPath("home", "street"))
    number: int = Field(validation_alias=AliasPath("home", "number"))
    alone: bool = Field(validation_alias=AliasPath("lone"))
    either: bool = Field(validation_alias=AliasChoices(AliasPath("a", "b"), "c"))


class Stripped(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True, str_min_length=2, str_max_length=3)
    name: str


class Encoded(BaseModel):
    model_config = ConfigDict(val_json_bytes="base64", ser_json_bytes="base64")
    blob: bytes = Field(min_length=2, max_length=7)


class Label(BaseModel):
    model_config = ConfigDict(frozen=True)
    weight: int


@dataclasses.dataclass
class Visit:
    when: pydantic.NaiveDatetime
    count: int = dataclasses.field(default=0, init=False)


class Totals(TypedDict, total=False):
    by_day: dict[date, int]


class Point(NamedTuple):
    x: int
    at: time = time(0)


def limited(kind, **limits):
    return Annotated[kind, Field(**limits)]


def checked(kind, **limits):
    return Annotated[kind, AfterValidator(lambda value: value), Field(**limits)]


def kind_of(value):
    kind = value.get("kind") if isinstance(value, dict) else value.kind
    return kind.replace("puppy", "dog")


Cats = limited(Cat | WhiteCat, discriminator="coat")
Pets = Annotated[Annotated[Cat, Tag("cat")] | Annotated[Dog, Tag("dog")], Discriminator(kind_of)]

TYPES = {
    "datetime": (datetime, [NOON, NOON.replace(tzinfo=OSLO), "0001-01-01T00:00:00Z"]),
    "naive": (pydantic.NaiveDatetime, [NOON]),
    "aware": (pydantic.AwareDatetime, [NOON.replace(tzinfo=OSLO)]),
    "time": (time, [time(9, 15), time(9, 15, 0, 1, OSLO)]),
    "date": (limited(date, gt="2024-02-28", le=date(2024, 11, 3)), ["2024-02-29"]),
    "hours": (limited(time, ge=time(9), lt=time(17, 30)), [time(9), time(17, 29, 59, 999_999)]),
    "zoned hours": (limited(time, ge=time(9, tzinfo=OSLO)), [time(9, tzinfo=OSLO), time(23)]),
    "after": (limited(datetime, gt=NOON, lt=NOON + timedelta(1)), [NOON + timedelta(0, 0, 1)]),
    "zoned": (
        limited(datetime, ge=NOON.replace(tzinfo=OSLO), le=datetime(2025, 6, 5, tzinfo=OSLO)),
        [NOON.replace(tzinfo=OSLO), "2025-06-02T10:00:00.5Z", "2025-06-03T12:00:00-07:00"],
    ),
    "timedelta": (timedelta, [timedelta(0), timedelta(-400, 5, 1), timedelta(seconds=3605)]),
    "positive": (limited(timedelta, gt=timedelta(0)), [timedelta(800, 1), timedelta(0, 0, 1)]),
    "a second": (limited(timedelta, ge=1), [timedelta(800, 1)]),
    "timeout": (
        limited(timedelta, gt=timedelta(seconds=-1.5), le=timedelta(hours=25, seconds=1)),
        [timedelta(seconds=-1.25), timedelta(hours=25), timedelta(0)],
    ),
    "decimal": (Decimal, ["1.10", "-1E+3", "1E-7"]),
    "price": (limited(Decimal, max_digits=5, decimal_places=2), ["999.99", "-0.5", "0"]),
    "digits": (limited(Decimal, max_digits=3), ["999", "0.001", "12.5"]),
    "places": (limited(Decimal, decimal_places=0, ge=0), ["120"]),
    "share": (limited(Decimal, max_digits=2, decimal_places=2), ["0.05"]),
    "range": (limited(Decimal, gt=Decimal("-10.05"), lt=Decimal("99.5")), ["-10.04", "99.49", "0"]),
    "cents": (limited(Decimal, multiple_of=Decimal("0.01")), ["10.25"]),
    "quarters": (limited(Decimal, multiple_of=Decimal("0.25")), ["10.75", "3", "1.50"]),
    "fraction": (Fraction, ["-1/3", 4]),
    "complex": (complex, [1 + 2j, -1.5j]),
    "size": (pydantic.ByteSize, [1024]),
    **{f"uuid{n}": (getattr(pydantic, f"UUID{n}"), [f"{V4[:14]}{n}{V4[15:]}"]) for n in "1345678"},
    "uuid": (UUID, [V4]),
    "address": (pydantic.IPvAnyAddress, ["192.0.2.1", "2001:db8::1"]),
    "interface": (pydantic.IPvAnyInterface, ["192.0.2.1/24", "2001:db8::1/64"]),
    "network": (pydantic.IPvAnyNetwork, ["10.0.0.0/8", "0.0.0.0/0", "2001:db8::/32", "::/0"]),
    "v4 network": (ipaddress.IPv4Network, ["192.0.2.128/25"]),
    "v6 interface": (ipaddress.IPv6Interface, ["::1/128"]),
    "http": (pydantic.HttpUrl, ["https://u:p@a-b.example.com:8443/x?q=1#f", "http://[::1]"]),
    "url": (pydantic.AnyUrl, ["mailto:a@b.se", "file:///tmp/a", "s3://bucket/key"]),
    "file url": (pydantic.FileUrl, ["file:///tmp/a"]),
    "dsn": (pydantic.PostgresDsn, ["postgres://u:p@a:5432,b:5433/db"]),
    "redis": (pydantic.RedisDsn, ["redis://:secret@cache:6379/0"]),
    "path": (Path, ["/tmp/a b"]),
    "bytes": (limited(bytes, min_length=1, max_length=4), [b"abcd", "åä".encode()]),
    "base64": (pydantic.Base64Bytes, [base64.b64encode(b"\xff\xfe\xfd\xfc")]),
    "base64 text": (pydantic.Base64Str, [base64.b64encode("Malmö, 北京 🦊".encode()).decode()]),
    "base64url": (pydantic.Base64UrlBytes, [base64.urlsafe_b64encode(b"\xff\xfe")]),
    "encoded": (Encoded, [{"blob": b"\xff\xfe"}]),
    "json": (pydantic.Json, ['{"a": [1, {"b": null}]}']),
    "typed json": (pydantic.Json[list[Dog]], ['[{"kind": "dog", "age": 2}]']),
    "word": (limited(str, pattern=r"^\w{1,8}$"), ["Malmö", "हिन्दी"]),
    "not word": (limited(str, pattern=r"^[^\w\s]\D\W\S$"), ["-a å"]),
    "compiled": (limited(str, pattern=re.compile(r"^a\w$", re.IGNORECASE)), ["Aö"]),
    "stripped": (Stripped, [{"name": "a b"}]),
    "constr": (Annotated[str, StringConstraints(strip_whitespace=True, pattern="^.a?$")], ["ba"]),
    "conint": (pydantic.conint(strict=True, gt=-3, le=70, multiple_of=7), [70]),
    "strict": (tuple[pydantic.StrictFloat, pydantic.StrictBool], [(1.5, True)]),
    "checked int": (checked(int, gt=3, le=9), [4]),
    "checked text": (checked(str, pattern="^a+$", max_length=3), ["aaa"]),
    "checked decimal": (checked(Decimal, max_digits=2, ge=1), ["1.5"]),
    "limited union": (limited(int | float, ge=0, lt=1), [0, 0.5]),
    "int keys": (dict[int, bool], [{-3: True, 0: False}]),
    "limited keys": (dict[limited(int, ge=-5, lt=120, multiple_of=5), bool], [{-5: 1, 115: 0}]),
    "float keys": (dict[limited(float, ge=0, le=1.5), bool], [{0.25: True}]),
    "bool keys": (dict[bool, int], [{True: 1, False: 0}]),
    "enum keys": (dict[Priority, dict[Colour, bool]], [{3: {"red": True}}]),
    "literal keys": (dict[Literal["a", "b"], bool], [{"b": True}]),
    "union keys": (dict[UUID | date | None, bool], [{V4: True, "2025-01-01": False}]),
    "decimal keys": (dict[limited(Decimal, max_digits=2), bool], [{"1.5": True}]),
    "url keys": (dict[pydantic.HttpUrl, bool], [{"https://example.com/": True}]),
    "pattern keys": (dict[limited(str, pattern=r"^\w+$", max_length=4), bool], [{"Åre": True}]),
    "ordered": (OrderedDict[int, bool], [{1: True}]),
    "counter": (Counter[Priority], [{1: 2}]),
    "tags": (limited(Cats | Dog, discriminator="kind"), [WhiteCat(), Dog(kind="puppy")]),
    "recursive tags": (Branch, [{"child": {"type": "branch", "child": {"type": "leaf"}}}]),
    "callable tags": (Pets, [Cat(), Dog()]),
    "sets": (tuple[set[float], frozenset[Label], set[Any]], [({0.5}, [{"weight": 1}], {"a"})]),
    "two at least": (limited(set[Colour], min_length=2), [{"red", "blue"}]),
    "deque": (deque[timedelta], [[timedelta(1)]]),
    "root": (RootModel[dict[int, time]], [{1: time(1)}]),
    "dataclass": (Visit, []),
    "typed dict": (Totals, [{"by_day": {"2025-01-01": 1}}]),
    "named tuple": (Point, [(1, time(3))]),
    "aliases": (Aliased, []),
    "empty": (Empty, [{}]),
}
if find_spec("email_validator"):
    TYPES["email"] = (pydantic.EmailStr, ["a.b+c@mail.example.com", "josé@malmö.se"])
    TYPES["name and email"] = (pydantic.NameEmail, ["Åsa Berg <asa@example.com>"])


def model_of(hint):
    return create_model("Model", x=(hint, ...))


def grammar_of(model):
    """Compiles the schema after a round trip through its stored form, which must lose nothing."""
    spec = load_spec(dump_spec(JsonSchema(model)))
    return compile_grammar(spec, byte_vocabulary(), precompute=False)


def validates(model, text):
    try:
        model.model_validate_json(text)
    except ValidationError:
        return False
    return True


@pytest.mark.parametrize("case", [json.loads(line) for line in CASES], ids=lambda case: case["id"])
def test_reported_case(case):
    names = {}
    exec(case["grammar"], names)
    grammar = grammar_of(names["Model"])
    assert list(filter(grammar.accepts, case["accept"] + case["reject"])) == case["accept"]


@pytest.mark.parametrize("name", TYPES)
def test_walks_validate_and_dumps_are_accepted(name):
    hint, values = TYPES[name]
    model, rng = model_of(hint), random.Random(0)
    grammar = grammar_of(model)
    answers = list(filter(None, (random_answer(grammar, rng, 300) for _ in range(WALKS))))
    assert answers
    assert [answer for answer in answers if not validates(model, answer)] == []
    dumps = [model(x=value).model_dump_json(by_alias=True, round_trip=True) for value in values]
    assert [dump for dump in dumps if not grammar.accepts(spell(json.loads(dump)))] == []


def assert_agrees(hint, values):
    model = model_of(hint)
    grammar, texts = grammar_of(model), [spell({"x": value}) for value in values]
    assert {validates(model, text) for text in texts} == {True, False}
    assert [text for text in texts if grammar.accepts(text) != validates(model, text)] == []


@pytest.mark.parametrize("seed", range(12))
def test_decimal_bounds(seed):
    rng = random.Random(seed)

    def number():
        return Decimal(rng.randint(-1200, 1200)).scaleb(-rng.randint(0, 3))

    low, high = sorted([number(), number()])
    limits = {rng.choice(["gt", "ge"]): low, rng.choice(["lt", "le"]): high}
    near = [end + Decimal(step) for end in (low, high) for step in ("0", "0.0001", "-0.0001", "1")]
    values = [*near, *(number() for _ in range(150)), Decimal(10_000)]
    assert_agrees(limited(Decimal, **limits), [f"{value:f}" for value in values])


@pytest.mark.parametrize("seed", range(3))
def test_duration_bounds(seed):
    rng = random.Random(seed)

    def length():
        return timedelta(seconds=round(rng.uniform(-0.3, 1) * 10 ** rng.randint(0, 8), 2))

    low, high = sorted([length(), length()])
    near = [end + timedelta(microseconds=step) for end in (low, high) for step in (-1, 0, 1)]
    values = [*near, *(length() for _ in range(150))]
    texts = pydantic.TypeAdapter(list[timedelta]).dump_python(values, mode="json")
    assert_agrees(limited(timedelta, gt=low, le=high), [*texts, "PT90M", "PT3600S", "P2W"])


def test_datetime_bounds():
    steps = [timedelta(microseconds=sign * 7**power) for power in range(17) for sign in (-1, 1)]
    values = [(NOON + step).isoformat() for step in [timedelta(0), *steps]]
    assert_agrees(limited(datetime, gt=NOON - timedelta(40), le=NOON), values)


def test_networks():
    rng = random.Random(0)
    texts = []
    for kind, bits in [(ipaddress.IPv4Address, 32), (ipaddress.IPv6Address, 128)] * 300:
        zeros = rng.randint(0, bits)
        address = rng.getrandbits(bits) & rng.choice([-1, 2**48 - 1]) >> zeros << zeros
        texts.append(f"{kind(address)}/{max(0, bits - zeros + rng.randint(-3, 3))}")
    assert_agrees(pydantic.IPvAnyNetwork, texts)


def test_base64_holds_text():
    rng = random.Random(0)
    pieces = [*(char.encode() for char in "aö北🦊"), b"\x80", b"\xc3", b"\xed\xa0\x80", b"\xe0\x80"]
    blobs = [b"".join(rng.choices(pieces, k=rng.randint(0, 4))) for _ in range(300)]
    assert_agrees(pydantic.Base64Str, [base64.b64encode(blob).decode() for blob in blobs])


def test_an_aware_time_has_no_leap_second():
    assert_agrees(pydantic.AwareDatetime, ["2016-12-31T23:59:60Z", "2016-12-31T23:59:59Z"])


def test_a_model_without_fields_takes_no_key_that_it_would_drop():
    assert not grammar_of(model_of(Empty)).accepts('{"x": {"a": 1}}')


def test_keys_that_pydantic_cannot_read_are_refused():
    with pytest.raises(GrammarError, match="Model: Pydantic cannot read the dict key '1'"):
        JsonSchema(model_of(dict[Enum("Level", {"LOW": 1}), int]))


def test_a_pattern_that_every_engine_reads_alike_is_left_as_written():
    schema = JsonSchema(model_of(limited(str, pattern=r"^[A-Z]{2}\d+$"))).schema
    assert schema["properties"]["x"]["pattern"] == r"^[A-Z]{2}\d+$"


def test_a_class_may_write_its_own_schema():
    class Own(BaseModel):
        @classmethod
        def model_json_schema(cls):
            return {"const": {}}

    assert JsonSchema(Own).schema == {"const": {}}
