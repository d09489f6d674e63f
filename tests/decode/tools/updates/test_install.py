import shutil

import pytest

from edge_decode import Engine
from edge_decode.bundle import atomic
from edge_decode.bundle.reader import load_with_retry
from edge_decode.errors import BundleError
from edge_decode.tools.install import install, roll_back
from edge_decode.tools.sign import sign
from edge_export.bundle.staging import stage_bundle
from tests.decode.tools.updates.bundles import (
    TINY,
    answers,
    ask,
    contents,
    flip,
    make_bundle,
    rewrite,
    save_grammars,
)


@pytest.fixture
def release(tmp_path):
    return lambda name: make_bundle(tmp_path / name, a=name)


@pytest.fixture
def target(tmp_path):
    return tmp_path / "device" / "current"


def export(target, answer):
    with stage_bundle(target) as folder:
        shutil.copytree(TINY, folder, dirs_exist_ok=True)
        save_grammars(folder, a=answer)


def copies(folder):
    return sum(not path.parent.is_symlink() for path in folder.rglob("manifest.json"))


def test_install_and_roll_back(release, target, cli):
    for name in ("one", "two", "three"):
        assert cli("install", release(name), target).exit_code == 0
        assert answers(target) == {"a": name}
    assert copies(target.parent) == 2
    assert cli("install", "--rollback", target).exit_code == 0
    assert answers(target) == {"a": "two"}
    assert "no earlier bundle" in cli("install", "--rollback", target).stderr
    install(release("four"), target)
    roll_back(target)
    assert answers(target) == {"a": "two"}
    assert cli("install", target).exit_code == 2


def test_a_bundle_is_not_installed_into_itself(release):
    source = release("one")
    before = contents(source)
    with pytest.raises(BundleError, match="lies within the bundle"):
        install(source, source / "in" / "current")
    assert contents(source) == before


def test_what_fails_a_check_or_cannot_answer_is_not_installed(release, target, keys):
    good, unsigned, damaged, mute = map(release, ["good", "unsigned", "damaged", "mute"])
    rewrite(mute, "chat_template.jinja", b"{{ raise_exception('never') }}")
    for folder in (good, damaged, mute):
        sign(folder, keys[0])
    flip(damaged / "graphs/decoder-cpu.data")
    install(good, target, keys[1])
    before = contents(target.parent)
    for source, key, message in [
        (unsigned, keys[1], "not signed"),
        (damaged, None, "damaged: the bundle is damaged"),
        (mute, keys[1], "never"),
    ]:
        with pytest.raises(BundleError, match=message):
            install(source, target, key)
        assert contents(target.parent) == before
    install(unsigned, target)
    flip(target.parent / "current.versions/1/tokenizer.json")
    with pytest.raises(BundleError, match=r"tokenizer\.json"):
        roll_back(target)
    assert answers(target) == {"a": "unsigned"}


def test_only_a_bundle_or_an_empty_folder_is_replaced(release, tmp_path):
    source = release("one")
    (tmp_path / "link").symlink_to(source)
    for foreign in (source / "graphs", source / "tokenizer.json", tmp_path / "link"):
        with pytest.raises(BundleError, match=r"other than a bundle|another folder"):
            install(source, foreign)
    (tmp_path / "empty").mkdir()
    install(source, tmp_path / "empty")
    assert answers(tmp_path / "empty") == {"a": "one"}


def test_numbered_folders_of_the_user_s_are_not_taken_for_versions(release, target):
    notes = target.with_name("current.versions") / "1" / "notes.txt"
    notes.parent.mkdir(parents=True)
    notes.write_text("mine")
    with pytest.raises(BundleError, match=r"current\.versions/1: holds something other"):
        install(release("one"), target)
    assert notes.read_text() == "mine"


def test_a_target_whose_link_was_deleted_is_installed_again(release, target):
    install(release("one"), target)
    target.unlink()
    install(release("two"), target)
    assert answers(target) == {"a": "two"}


@pytest.mark.parametrize("how", ["install", "export"])
def test_an_engine_keeps_its_bundle_until_it_ends(release, target, how):
    def update(name):
        return install(release(name), target) if how == "install" else export(target, name)

    update("one")
    engine = Engine.load(target)
    for name in ("two", "three", "four"):
        update(name)
    assert (ask(engine, "a"), ask(Engine.load(target), "a")) == ("one", "four")
    held = copies(target.parent)
    del engine
    update("five")
    assert copies(target.parent) == held - 1


def test_a_load_that_meets_a_swap_starts_again(release, target):
    install(release("one"), target)
    swaps = [lambda: roll_back(target), lambda: install(release("two"), target)]
    seen = []

    def load(bundle):
        seen.append(answers(bundle.path)["a"])
        if swaps:
            swaps.pop()()
        return len(seen)

    assert (load_with_retry(target, None, load), seen) == (3, ["one", "two", "one"])


def test_export_where_folders_cannot_be_exchanged_drops_the_signature(target, keys, monkeypatch):
    monkeypatch.setattr(atomic, "exchange_paths", lambda source, target: False)
    export(target, "one")
    sign(target, keys[0])
    export(target, "two")
    assert answers(target) == {"a": "two"}
    assert list(target.parent.iterdir()) == [target]
    assert not (target / "manifest.sig").exists()
