"""What an export may replace, and what it keeps of the bundle that it replaces."""

from pathlib import Path

import pytest

from edge_automata import Choice, Grammar, Vocabulary, compile_grammar
from edge_decode.bundle.reader import Bundle
from edge_export import ExportError, ExportOptions
from tests.export.tiny import MERGES, contents, export_tiny, tiny_model, tiny_tokenizer


@pytest.fixture
def model(tmp_path):
    tiny_model(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def output(tmp_path):
    return tmp_path / "bundles" / "tiny"


def add_grammar(folder, name, *options):
    path = Bundle.open(folder).get_grammar_path(name)
    path.parent.mkdir(exist_ok=True)
    compile_grammar(Choice(options), Vocabulary.load(folder)).save(path)


def load_grammar(folder, name):
    return Grammar.load(Bundle.open(folder).get_grammar_path(name), Vocabulary.load(folder))


def test_only_a_bundle_or_an_empty_folder_is_replaced(model, output, monkeypatch):
    before = contents(model)
    with pytest.raises(ExportError, match="something other than a bundle"):
        export_tiny(str(model), model)
    with pytest.raises(ExportError, match="is a file"):
        export_tiny(str(model), model / "config.json")
    with pytest.raises(ExportError, match="cannot write the bundle"):
        export_tiny(str(model), model / "config.json" / "bundle")
    assert contents(model) == before
    output.mkdir(parents=True)
    with monkeypatch.context() as patch, pytest.raises(ExportError, match="current folder"):
        patch.chdir(output)
        export_tiny(str(model), Path())
    export_tiny(str(model), output)
    assert Bundle.open(output).manifest.model == "model"


def test_an_interrupt_or_a_failed_swap_leaves_the_old_bundle(model, output, monkeypatch):
    export_tiny(str(model), output, ExportOptions("fp32"))
    before = contents(output.parent)

    def interrupt(folder):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        export_tiny(str(model), output, finish=interrupt)
    assert contents(output.parent) == before

    def full_disk(source, target):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("edge_export.bundle.staging.swap_bundle", full_disk)
    with pytest.raises(ExportError, match="No space left"):
        export_tiny(str(model), output)
    assert contents(output.parent) == before


def test_exporting_again_keeps_what_was_added(model, output, tmp_path):
    export_tiny(str(model), output, ExportOptions("fp32", "cuda"))
    add_grammar(output, "kept", "old")
    add_grammar(output, "replaced", "old")
    (output / "NOTES.txt").write_text("mine")
    for name in ("graphs/decoder-cpu.data", "tokenizer.json"):  # exporting again repairs damage
        (output / name).unlink()
    link = tmp_path / "current"
    link.symlink_to(output)
    export_tiny(str(model), link, finish=lambda folder: add_grammar(folder, "replaced", "new"))
    assert link.is_symlink()
    assert load_grammar(output, "kept").accepts("old")
    assert load_grammar(output, "replaced").accepts("new")
    assert (output / "NOTES.txt").read_text() == "mine"
    assert not (output / "graphs" / "decoder-cuda.data").exists()


def test_grammars_follow_a_new_tokenizer_or_stop_the_export(model, output):
    export_tiny(str(model), output)
    add_grammar(output, "kept", "the inner")
    broken = output / "grammars" / "broken.grammar"
    broken.write_bytes(b"no tables")
    tiny_tokenizer(MERGES[::-1]).save_pretrained(model)
    before = contents(output)
    with pytest.raises(ExportError, match=r"broken\.grammar.*another tokenizer"):
        export_tiny(str(model), output)
    assert contents(output) == before
    broken.unlink()
    export_tiny(str(model), output)
    assert load_grammar(output, "kept").accepts("the inner")
