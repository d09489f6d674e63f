import re
import sys

import pytest

from edge_automata import (
    Choice,
    Gbnf,
    GrammarError,
    JsonSchema,
    Regex,
    Template,
    Tools,
    Xml,
)
from edge_automata.limits import LIMITS
from edge_automata.sources import read_source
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
        ("a.json", "[]", "holds a list, and a JSON Schema is an object"),
        ("a.json", "1", "a JSON Schema is a dict"),
        ("a.json", " \n", "is empty"),
        ("a.json", "{}".encode("utf-16"), "line 1: is not UTF-8"),
        ("a.choices", "a\nb".encode("utf-16-le"), "line 1, column 2: holds a zero byte"),
        ("a.choices", "tea\ncafé".encode("cp1252"), "line 2: is not UTF-8"),
        ("a.yaml", "a: 1\n  b: 2", "line 2, column 4: is not YAML"),
        ("a.yaml", "é: \x07", "line 1, column 4: is not YAML"),
        ("a.yaml", "a: 1\na: 2", "line 2, column 1: the key 'a' appears twice"),
        ("a.yaml", "a: .NaN", "line 1, column 4: .NaN is not a finite"),
        ("a.yaml", "a: 0x" + "F" * 5000, f"line 1, column 4: 0x{'F' * 28} is not a finite"),
        ("a.yaml", "a: 010", "line 1, column 4: 010 could be octal"),
        ("a.yaml", "[1]: 2", "line 1, column 1: a key must be a string"),
        ("a.yaml", "a: !!python/name:os.getcwd", "line 1, column 4: the tag"),
        ("a.yaml", "a: &a [*a]", "line 1, column 8: *a is used before its anchor"),
        ("a.yaml", "a: 1\n---\nb: 2", "line 2, column 1: a second document"),
        ("a.yaml", "# nothing", "holds no schema"),
        ("a.yaml", "- " * 100_000, "line 1, column 601: nested more than"),
        ("a.yaml", ALIAS_BOMB, "line 20, column 12: aliases expand to more than"),
        ("a.regex", "a\n\nb", "line 3: a .regex file holds one pattern"),
        ("a.regex", "a \n", "line 1: the pattern starts or ends with a blank"),
        ("a.Tools.json", "{}", "has the keys []. Write a list of tools"),
        ("a.tools.json", '{"tools": [], "choice": 1}', "has the keys ['tools', 'choice']"),
        ("a.txt", "a", "has an unknown extension"),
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
    grammar = source.compile(family_vocabulary("small_bytes"))
    assert [grammar.accepts(text) for text in ('"hall"', '"no"', "false")] == [True, True, False]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("enum: [hall", "shared/room.yaml: line "),
        ("enum: [hall]", "#/$ref: in '../shared/room.yaml', '#/$defs/room' leads nowhere"),
    ],
)
def test_a_fault_in_another_file_names_that_file(write, tmp_path, monkeypatch, content, message):
    write("shared/room.yaml", content)
    write("src/a.json", '{"$ref": "../shared/room.yaml#/$defs/room"}')
    monkeypatch.chdir(tmp_path)
    with pytest.raises(GrammarError, match="^" + re.escape(f"src/a.json: {message}")):
        read_source("src/a.json")


def test_pydantic_models_are_found_under_the_current_folder(write, tmp_path, monkeypatch):
    write("forms_a.py", "import pydantic\nclass Lamp(pydantic.BaseModel):\n    on: bool\nn = 1")
    write("forms_b.py", "1 / 0")
    write("forms_d.py", "import forms")
    monkeypatch.chdir(tmp_path)
    search_path = list(sys.path)
    source = read_source("forms_a:Lamp")
    assert (source.name, source.spec.schema["required"]) == ("Lamp", ["on"])
    for reference, reason in [
        ("forms_a:n", "is not a Pydantic"),
        ("forms_a:Nope", "AttributeError.*Name something that forms_a defines$"),
        ("forms_b:Lamp", "ZeroDivisionError.*Fix forms_b,"),
        ("forms_c:Lamp", "ModuleNotFoundError.*under the current folder$"),
        ("forms_c.inner:Lamp", "ModuleNotFoundError.*under the current folder$"),
        ("forms_d:Lamp", "forms_d needs forms: install it"),
        ("forms_a.py:Lamp", "Leave out .py"),
        ("src/forms_a.py:Lamp", "Leave out .py"),
    ]:
        with pytest.raises(GrammarError, match=f"^{reference}: .*{reason}"):
            read_source(reference)
    assert sys.path == search_path
