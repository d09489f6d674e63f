"""A bundle loads and can be updated behind links, across file systems and without locks."""

import errno
import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from edge_decode import BundleError, Engine
from edge_decode.cli import main
from edge_decode.tools.verify import verify
from tests.decode.tools.updates.bundles import (
    answers,
    ask,
    edit_manifest,
    make_bundle,
    save_grammars,
)


@pytest.fixture
def folder(tmp_path):
    return make_bundle(tmp_path / "bundle", a="one")


@pytest.fixture
def source(tmp_path):
    (tmp_path / "b.choices").write_text("two\n")
    return str(tmp_path / "b.choices")


def add(source, folder):
    result = CliRunner().invoke(main, ["compile", source, "--bundle", str(folder)])
    assert result.exit_code == 0, result.output


def move_out(path, place):
    path.rename(place)
    path.symlink_to(os.path.relpath(place, path.parent))


@pytest.mark.parametrize(
    "name",
    [
        "manifest.json",
        "manifest.sig",
        "tokenizer.json",
        "tokenizer_config.json",
        "config.json",
        "graphs",
        "graphs/decoder-cpu.onnx",
        "graphs/decoder-cpu.data",
        "grammars",
        "grammars/a.grammar",
        "grammars/unlisted.grammar",
        "prefixes",
        "encoder",
        "examples",
        ".committed",
    ],
)
def test_a_load_follows_no_link_out_of_the_bundle(folder, tmp_path, name):
    save_grammars(folder, unlisted="two")
    (folder / "config.json").write_text("{}")
    for empty in (".committed", "prefixes", "encoder", "examples"):
        (folder / empty).mkdir(exist_ok=True)
    if name == "manifest.sig":
        (folder / name).touch()
    move_out(folder / name, tmp_path / "outside")
    with pytest.raises(BundleError, match=f"{name}: is a link that leads out.*cp -RL"):
        Engine.load(folder, "cpu", 1)


def test_a_link_out_is_refused_if_it_appears_later_or_leads_through_another(folder, tmp_path):
    engine = Engine.load(folder, "cpu", 1)
    (folder / ".door").symlink_to(tmp_path)
    shutil.copy(folder / "grammars/a.grammar", tmp_path)
    (folder / "grammars/b.grammar").symlink_to("../.door/a.grammar")
    with pytest.raises(BundleError, match="no grammar named 'b'"):
        ask(engine, "b")
    with pytest.raises(BundleError, match=r"b\.grammar: is a link"):
        Engine.load(folder, "cpu", 1)


def test_the_bundle_may_be_a_link_and_links_may_lead_within_it(folder, tmp_path, source):
    (folder / ".store").mkdir()
    for name in ("graphs", "grammars", "tokenizer.json"):
        move_out(folder / name, folder / ".store" / name)
    move_out(folder, tmp_path / "real")
    add(source, folder)
    engine = Engine.load(folder, "cpu", 1)
    assert [ask(engine, name) for name in "ab"] == ["one", "two"]


def test_grammars_may_be_on_another_file_system(folder, source, monkeypatch):
    replace = Path.replace

    def within_one(old, new):
        if new.parent == folder / "grammars" != old.parent:
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        return replace(old, new)

    monkeypatch.setattr(Path, "replace", within_one)
    add(source, folder)
    assert verify(folder).grammars == ["a", "b"]
    assert not list(folder.rglob(".*"))


def test_the_file_system_may_have_no_locks(folder, source, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", refuse)
    add(source, folder)
    assert answers(folder) == {"a": "one", "b": "two"}


def test_a_bundle_may_hold_unrelated_files(folder, tmp_path, source):
    (folder / "notes.txt").write_text("first")
    (folder / "gone").symlink_to(tmp_path / "nothing")
    (folder / "home").symlink_to(tmp_path)
    os.mkfifo(folder / "pipe")
    add(source, folder)
    (folder / "notes.txt").write_text("second")
    assert ask(Engine.load(folder, "cpu", 1), "b") == "two"


def test_a_relative_path_outlasts_a_change_of_folder(folder, monkeypatch):
    edit_manifest(folder, lambda manifest: manifest.update(context=64))
    monkeypatch.chdir(folder.parent)
    engine = Engine.load(folder.name, "cpu", 1)
    monkeypatch.chdir(folder / "graphs")
    assert ask(engine, "a") == "one"
