import pytest

from edge_automata import (
    Choice,
    Grammar,
    Regex,
)
from edge_automata.sources import SourceErrors, read_sources
from tests.families import family_vocabulary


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
