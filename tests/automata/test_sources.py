import json
import re
import sys

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_automata import (
    Choice,
    Gbnf,
    Grammar,
    GrammarError,
    JsonSchema,
    Regex,
    Template,
    Tools,
    Xml,
)
from edge_automata.limits import LIMITS
from edge_automata.sources import SourceErrors, read_source, read_sources
from edge_automata.sources.strict_json import parse_json
from edge_automata.sources.strict_yaml import parse_yaml
from tests.families import family_vocabulary

CLEAN = {
    "json": ('{\n"enum": ["é", 1]\n}', JsonSchema({"enum": ["é", 1]})),
    "yaml": ("enum:\n- é\n- 1", JsonSchema({"enum": ["é", 1]})),
    "yml": ("true", JsonSchema(True)),
    "regex": ("é+ [0-9]", Regex("é+ [0-9]")),
    "choices": ("living room\n# 2\ncafé", Choice(["living room", "# 2", "café"])),
    "gbnf": ('root ::= a\na ::= "é"', Gbnf('root ::= a\na ::= "é"\n')),
    "xsd": ("<a>\n</a>", Xml("<a>\n</a>\n")),
    "template": ("é:\n{n:int}", Template("é:\n{n:int}")),
    "tools.json": (
        '{"tools": [{"name": "a"}],\n"tool_choice": "auto", "parallel_tool_calls": true}',
        Tools([{"name": "a"}], "auto", parallel=True),
    ),
}
SAVED = {
    "clean": lambda text: text,
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n") + "\r\n",
    "cr": lambda text: text.replace("\n", "\r") + "\r",
    "blank lines": lambda text: text + "\n\n \n",
}
ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60)
)


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("kind", CLEAN)
def test_files_as_people_save_them(write, kind, saved):
    text, spec = CLEAN[kind]
    for extension in (kind, kind.upper()):
        source = read_source(write(f"My.v2.{extension}", SAVED[saved](text)))
        assert (source.name, source.spec) == ("My.v2", spec)


def test_blank_lines_and_padding_are_no_choices_and_no_pattern(write):
    assert read_source(write("a.choices", "\n a \n\n\tb\n")).spec == Choice(["a", "b"])
    assert read_source(write("a.regex", "\n\na|b\n")).spec == Regex("a|b")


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


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", '{\n  "type" "x"}', "line 2, column 10: is not JSON"),
        (
            "a.json",
            '{"a": {"a": 1},\n "\\u0061": 2}',
            "line 2, column 2: the key 'a' appears twice",
        ),
        ("a.json", '{"maximum": NaN}', "line 1, column 13: NaN is not a finite"),
        ("a.json", '{"maximum": -1e999}', "line 1, column 13: -1e999 is not a finite"),
        ("a.json", "9" * 5000, "line 1, column 1: 999"),
        ("a.json", "[" * 100_000, "line 1, column 301: nested more than"),
        ("a.json", "[]", "a JSON Schema is a dict"),
        ("a.json", " \n", "is empty"),
        ("a.json", "{}".encode("utf-16"), "line 1: is not UTF-8"),
        ("a.choices", "a\nb".encode("utf-16-le"), "line 1, column 2: holds a zero byte"),
        ("a.choices", "tea\ncafé".encode("cp1252"), "line 2: is not UTF-8"),
        ("a.yaml", "a: 1\n  b: 2", "line 2, column 4: is not YAML"),
        ("a.yaml", "é: \x07", "line 1, column 4: is not YAML"),
        ("a.yaml", "a: 1\na: 2", "line 2, column 1: the key 'a' appears twice"),
        ("a.yaml", "a: .NaN", "line 1, column 4: .NaN is not a finite"),
        ("a.yaml", "a: 010", "line 1, column 4: 010 could be octal"),
        ("a.yaml", "[1]: 2", "line 1, column 1: a key must be a string"),
        ("a.yaml", "a: !!python/name:os.getcwd", "line 1, column 4: the tag"),
        ("a.yaml", "a: &a [*a]", "line 1, column 8: *a names no finished anchor"),
        ("a.yaml", "a: 1\n---\nb: 2", "line 2, column 1: a second document"),
        ("a.yaml", "# nothing", "holds no schema"),
        ("a.yaml", "- " * 100_000, "line 1, column 601: nested more than"),
        ("a.yaml", ALIAS_BOMB, "line 20, column 12: aliases expand to more than"),
        ("a.regex", "a\n\nb", "line 3: a .regex file holds one pattern"),
        ("a.regex", "a \n", "line 1: the pattern starts or ends with a blank"),
        ("a.Tools.json", "{}", "has the keys []. Write a list of tools"),
        ("a.tools.json", '{"tools": [], "choice": 1}', "has the keys ['tools', 'choice']"),
        ("a.txt", "a", "its extension names no kind of grammar"),
        (".json", "{}", "its name cannot name a grammar"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_refusals_name_file_place_and_cause(write, name, content, message):
    path = write(name, content)
    with pytest.raises(GrammarError, match="^" + re.escape(f"{path}: {message}")):
        read_source(path)


def test_a_file_past_the_limit_is_not_read(write):
    path = write("a.choices", "a")
    with path.open("ab") as file:
        file.truncate(LIMITS.source_bytes + 1)
    with pytest.raises(GrammarError, match="larger than"):
        read_source(path)


def test_references_reach_other_files(write):
    write("shared/room.yaml", "enum: [hall, no]")
    source = read_source(write("a.json", '{"$ref": "shared/room.yaml"}'))
    grammar = source.grammar(family_vocabulary("small_bytes"))
    assert [grammar.accepts(text) for text in ('"hall"', '"no"', "false")] == [True, True, False]
    write("shared/room.yaml", "enum: [hall")
    with pytest.raises(GrammarError, match=r"a\.json: .*room\.yaml: line \d"):
        read_source(source.origin)


def test_pydantic_models_are_found_under_the_current_folder(write, tmp_path, monkeypatch):
    write("forms_a.py", "import pydantic\nclass Lamp(pydantic.BaseModel):\n    on: bool\nn = 1")
    write("forms_b.py", "1 / 0")
    monkeypatch.chdir(tmp_path)
    search_path = list(sys.path)
    source = read_source("forms_a:Lamp")
    assert (source.name, source.spec.schema["required"]) == ("Lamp", ["on"])
    for reference, reason in [
        ("forms_a:n", "is not a Pydantic"),
        ("forms_a:Nope", "AttributeError"),
        ("forms_b:Lamp", "ZeroDivisionError"),
        ("forms_c:Lamp", "ModuleNotFoundError"),
    ]:
        with pytest.raises(GrammarError, match=f"^{reference}: .*{reason}"):
            read_source(reference)
    assert sys.path == search_path


def test_a_folder_gives_its_own_grammar_files_in_order(write, tmp_path):
    for name in ("b.REGEX", "a.choices", "a.grammar", "._a.json", "README.md", "sub/c.regex"):
        write(name, "x")
    batch = read_sources([str(tmp_path), str(tmp_path / "b.REGEX")])
    assert [source.spec for source in batch.sources] == [Choice(["x"]), Regex("x")]
    assert not batch.errors


def test_every_error_is_reported_and_good_sources_are_stored(write, tmp_path):
    files = {
        "ok.regex": "a+",
        "bad.regex": "(",
        "x.json": "{",
        "two.regex": "a",
        "Two.choices": "a",
    }
    for name, text in files.items():
        write(f"in/{name}", text)
    earlier = write("out/bad.grammar", "earlier tables")
    (tmp_path / "empty").mkdir()
    batch = read_sources(str(tmp_path / name) for name in ("in", "empty", "absent"))
    vocabulary = family_vocabulary("small_bytes")
    with pytest.raises(SourceErrors) as raised:
        batch.compile(vocabulary, tmp_path / "out")
    places = {e.place.removeprefix(f"{tmp_path}/").split(":")[0] for e in raised.value.errors}
    assert places == {"empty", "absent", "in/x.json", "in/two.regex", "in/bad.regex"}
    assert sorted(path.name for path in earlier.parent.iterdir()) == ["bad.grammar", "ok.grammar"]
    assert earlier.read_text() == "earlier tables"
    assert Grammar.load(tmp_path / "out" / "ok.grammar", vocabulary).accepts("aa")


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
    for text, place in [('{"minimum": N}', "#/minimum"), ('{"enum": [{"a": N}]}', "#/enum/0/a")]:
        with pytest.raises(GrammarError, match=f"Write {float(written)} if") as refusal:
            parse(text.replace("N", written))
        assert refusal.value.place == place
