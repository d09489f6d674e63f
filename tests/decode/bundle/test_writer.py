import hashlib
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from edge_automata import GrammarError, Vocabulary
from edge_automata.tables import file
from edge_decode.bundle.reader import Bundle
from edge_decode.bundle.writer import update_bundle
from edge_decode.errors import BundleError
from edge_decode.tools.verify import verify
from tests.decode.tools.updates.bundles import (
    TINY,
    answers,
    contents,
    edit_manifest,
    flip,
    make_bundle,
    save_grammars,
)


@pytest.fixture
def folder(tmp_path):
    return make_bundle(tmp_path / "bundle", a="one", b="two")


def test_the_manifest_lists_what_was_added_and_keeps_the_rest(folder):
    edit_manifest(folder, lambda manifest: manifest.update(later={"key": 1}))
    with update_bundle(folder) as staged:
        save_grammars(staged, b="three", größe="four")
    assert answers(folder) == {"a": "one", "b": "three", "größe": "four"}
    document = json.loads((folder / "manifest.json").read_bytes())
    assert document.pop("added") == {
        f"grammars/{name}": {"size": len(data), "sha256": hashlib.sha256(data).hexdigest()}
        for name, data in contents(folder / "grammars").items()
    }
    assert document.pop("vocabulary") == file.read(folder / "grammars/a.grammar").fingerprint
    assert document == json.loads((TINY / "manifest.json").read_bytes()) | {"later": {"key": 1}}
    assert not list(folder.glob(".*"))


def test_a_change_that_fails_or_is_empty_changes_nothing(folder):
    before, written = contents(folder), (folder / "manifest.json").stat().st_ino
    with pytest.raises(KeyboardInterrupt), update_bundle(folder) as staged:
        save_grammars(staged, a="other")
        raise KeyboardInterrupt
    with pytest.raises(BundleError, match="cannot be replaced"), update_bundle(folder) as staged:
        (staged / "tokenizer.json").write_text("{}")
    with update_bundle(folder):
        pass
    assert (contents(folder), (folder / "manifest.json").stat().st_ino) == (before, written)


def test_a_committed_change_counts_before_its_files_have_moved(folder, tmp_path):
    updated = shutil.copytree(folder, tmp_path / "updated")
    with update_bundle(updated) as staged:
        save_grammars(staged, a="new", c="new")
    (folder / ".committed/grammars").mkdir(parents=True)
    for name in ("manifest.json", "grammars/a.grammar", "grammars/c.grammar"):
        shutil.copy(updated / name, folder / ".committed" / name)
    assert answers(folder) == {"a": "new", "b": "two", "c": "new"}
    assert verify(folder).files == 11
    assert not Bundle.open(folder).get_grammar_path("c").is_relative_to(folder / "grammars")


def test_changes_at_the_same_time_lose_nothing(folder):
    def add(number):
        with update_bundle(folder) as staged:
            save_grammars(staged, **{f"n{number}": str(number)})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(8)))
    assert answers(folder) == {"a": "one", "b": "two"} | {f"n{n}": str(n) for n in range(8)}
    assert verify(folder).unlisted == []


def test_grammars_may_be_saved_and_deleted_by_hand(folder, tmp_path):
    first = shutil.copytree(TINY, tmp_path / "first")
    for bundle in (first, folder):
        save_grammars(bundle, a="replaced", c="dropped in")
    (folder / "grammars/b.grammar").unlink()
    assert answers(first) == answers(folder) == {"a": "replaced", "c": "dropped in"}
    assert verify(first).unlisted == ["grammars/a.grammar", "grammars/c.grammar"]
    with pytest.raises(BundleError, match=r"a\.grammar"):
        verify(folder)
    with update_bundle(folder):
        pass
    assert verify(folder).grammars == ["a", "c"]


@pytest.mark.parametrize("name", ["prefixes/p.kv", "encoder/model.onnx", "examples/a.safetensors"])
def test_a_damaged_file_with_no_checksum_of_its_own_stays_refused(folder, name):
    with update_bundle(folder) as staged:
        (staged / name).parent.mkdir()
        (staged / name).write_bytes(b"keys and values")
    assert Bundle.open(folder).read_added(name) == b"keys and values"
    flip(folder / name)
    with update_bundle(folder):
        pass
    with pytest.raises(BundleError, match="checksum"):
        Bundle.open(folder).read_added(name)


def test_tables_of_another_tokenizer_or_format_are_refused_by_name(folder):
    path, vocabulary = folder / "grammars/a.grammar", Vocabulary.load(folder)
    content, fingerprint = path.read_bytes(), Bundle.open(folder).manifest.vocabulary.encode()
    version = b'format\\": %d' % file.FORMAT
    for old, new, cause in [
        (fingerprint, fingerprint[::-1], "another tokenizer"),
        (version, version[:-1] + b"9", "format version 9"),
    ]:
        path.write_bytes(content.replace(old, new))
        with pytest.raises(GrammarError, match=rf"a\.grammar: .*{cause}"):
            Bundle.open(folder).load_grammar("a", vocabulary)
