import json
import subprocess
import sys
from pathlib import Path
from random import Random

import numpy as np
import pytest

from edge_automata import (
    Grammar,
    GrammarError,
    JsonSchema,
    Regex,
    Terms,
    Vocabulary,
    compile_grammar,
)
from edge_automata.compiler import REVISION
from edge_automata.kernels import layout
from edge_automata.matcher import Matcher
from edge_automata.parse import Parse
from edge_automata.tables import file
from edge_automata.tables.validation import find_invalid_table
from tests.automata.masks import advancing, allowed, read_tables
from tests.families import family_folder, family_vocabulary

SCHEMA = {
    "type": "object",
    "properties": {
        "zone": {"enum": ["hall", "café"]},
        "note": {"type": "string", "maxLength": 9},
        "next": {"type": "array", "items": {"$ref": "#"}, "maxItems": 2},
    },
    "required": ["zone"],
}
SPEC = JsonSchema(SCHEMA, whitespace="compact", key_order="declared")
VALID = '{"zone":"café","note":"a \\"b\\"","next":[{"zone":"hall"}]}'
FIXTURES = Path(__file__).parents[2] / "fixtures"


@pytest.fixture
def vocabulary():
    return family_vocabulary("small_bytes")


@pytest.fixture
def path(vocabulary, tmp_path):
    compile_grammar(SPEC, vocabulary).save(tmp_path / "a.grammar")
    return tmp_path / "a.grammar"


def check_whole(grammar, vocabulary):
    assert grammar.spec == SPEC
    assert list(grammar.spec.schema["properties"]) == ["zone", "note", "next"]
    assert not grammar.accepts('{"zone":"hall","note":"0123456789"}')
    check_masks(grammar.matcher(), vocabulary)


def check_masks(matcher, vocabulary):
    for token in vocabulary.encode(VALID):
        assert allowed(matcher, vocabulary) == advancing(matcher, vocabulary)
        assert matcher.advance(token)
    assert allowed(matcher, vocabulary) == set(vocabulary.end_tokens)


def test_a_stored_grammar_needs_no_further_rows(vocabulary, path):
    check_whole(Grammar.load(path, vocabulary), vocabulary)
    tables = read_tables(path, vocabulary)
    check_masks(Matcher(Parse(tables)), vocabulary)
    assert not len(tables.overlay.parts)


def test_format_1_opens(tiny_bundle):
    vocabulary = Vocabulary.load(tiny_bundle)
    check_whole(Grammar.load(FIXTURES / "format-v1.grammar", vocabulary), vocabulary)


def test_the_same_source_gives_the_same_bytes(vocabulary, path, tmp_path, monkeypatch):
    program = (
        "import sys; from edge_automata import *\n"
        f"spec = JsonSchema({SCHEMA!r}, whitespace='compact', key_order='declared')\n"
        "compile_grammar(spec, Vocabulary.load(sys.argv[1])).save(sys.argv[2])"
    )
    monkeypatch.setenv("PYTHONHASHSEED", "7")
    arguments = [family_folder("small_bytes"), tmp_path / "b"]
    subprocess.run([sys.executable, "-c", program, *arguments], check=True)
    assert (tmp_path / "b").read_bytes() == path.read_bytes()


def test_end_tokens_and_markers_bind_at_load(vocabulary, tmp_path):
    bare = tmp_path / "tokenizer.json"
    bare.write_bytes((family_folder("small_bytes") / "tokenizer.json").read_bytes())
    compile_grammar(Regex(".*"), Vocabulary.load(bare)).save(tmp_path / "a")
    mask = allowed(Grammar.load(tmp_path / "a", vocabulary).matcher(), vocabulary)
    assert mask & vocabulary.control_tokens == set(vocabulary.end_tokens)


def test_another_tokenizer_or_a_newer_format_is_refused(vocabulary, path):
    with pytest.raises(GrammarError, match=r"a\.grammar: was compiled for another tokenizer"):
        Grammar.load(path, family_vocabulary("small_fallback"))
    stamp = json.dumps('"format": 2')[1:-1].encode()
    path.write_bytes(path.read_bytes().replace(stamp, stamp.replace(b"2", b"9")))
    with pytest.raises(GrammarError, match="format version 9"):
        Grammar.load(path, vocabulary)


def test_a_damaged_file_is_refused_or_unharmed(vocabulary, path, tmp_path):
    whole, rng, damaged = path.read_bytes(), Random(0), tmp_path / "damaged"
    for attempt in range(400):
        content = bytearray(whole)
        place = rng.randrange(1200 if attempt % 2 else len(whole))
        if attempt % 5:
            content[place] ^= 1 << rng.randrange(8)
        else:
            del content[place * (attempt > 0) :]
        damaged.unlink(missing_ok=True)
        damaged.write_bytes(content)
        try:
            Grammar.load(damaged, vocabulary).save(tmp_path / "again")
        except GrammarError as error:
            assert error.place == str(damaged)
        else:
            assert (tmp_path / "again").read_bytes() == whole


@pytest.mark.parametrize("value", [-7, 2**31 - 1])
def test_an_index_out_of_range_is_found(vocabulary, path, value):
    tables = read_tables(path, vocabulary)
    arrays = tables.automaton._asdict() | tables.stored._asdict()
    indexes = {
        "rules": ["start", "size", "moves", "layers", "loop"],
        "states": ["rule", "edges", "calls", "end"],
        "edges": ["low", "target"],
        "moves": ["edge"],
        "rows": ["parts", "end", "previous"],
        "parts": ["kind", "state", "start", "stop"],
    }
    assert find_invalid_table(tables.automaton, tables.stored, tables.token_index) is None
    for name, fields in indexes.items():
        for field in fields:
            altered = arrays | {name: np.array(arrays[name])}
            altered[name][field][-1] = value
            automaton = layout.Automaton._make(altered[key] for key in layout.Automaton._fields)
            rows = layout.Rows._make(altered[key] for key in layout.Rows._fields)
            assert find_invalid_table(automaton, rows, tables.token_index) == name, field


def test_missing_places_are_named(vocabulary, tmp_path):
    with pytest.raises(GrammarError, match="none: cannot be read"):
        Grammar.load(tmp_path / "none", vocabulary)
    (tmp_path / "file").touch()
    for place in ("none/a", "file/a", "a" * 300, "."):
        with pytest.raises(GrammarError, match="cannot be written"):
            compile_grammar(SPEC, vocabulary).save(tmp_path / place)
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


@pytest.mark.parametrize("source", [b"", b"[]", b'{"kind": "later"}', b'{"kind": "regex", "a": 1}'])
def test_a_source_that_cannot_be_read_is_an_error(vocabulary, path, source):
    tables = read_tables(path, vocabulary)
    file.write(path, tables, source, REVISION)
    with pytest.raises(GrammarError, match="embedded source is damaged"):
        Grammar.load(path, vocabulary).matcher(Terms(ban=["a"]))
    file.write(path, tables, source, REVISION - 1)
    with pytest.raises(GrammarError, match=r"a\.grammar: .* source is damaged"):
        Grammar.load(path, vocabulary)


def test_tables_of_an_older_compiler_are_compiled_again(vocabulary, path, tmp_path):
    compile_grammar(Regex("outdated"), vocabulary).save(tmp_path / "old")
    outdated = read_tables(tmp_path / "old", vocabulary)
    file.write(path, outdated, file.read(path).source, REVISION - 1)
    check_whole(Grammar.load(path, vocabulary), vocabulary)
