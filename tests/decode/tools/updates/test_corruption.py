"""Damage to a bundle gives a clear error, or lies where it changes no answer."""

import errno
import io
import os
import random
import shutil

import pytest

from edge_automata import EdgeDecodeError
from edge_decode import Engine
from edge_decode.bundle.folder import Folder
from edge_decode.bundle.onnx_model import find_external_files
from edge_decode.bundle.reader import Bundle
from edge_decode.errors import BundleError
from edge_decode.tools.install import install
from edge_decode.tools.sign import sign
from edge_decode.tools.verify import verify
from tests.decode.tools.updates.bundles import TINY, ask, contents, make_bundle, rewrite, trials

GRAPH = "graphs/decoder-cpu.onnx"


def corrupt(folder, files, rng):
    """Damages one or two files at random, and returns their names."""
    name, other = rng.sample(sorted(files), 2)
    content = bytearray(files[name])
    kind = rng.choice(["flip", "flip", "flip", "cut", "delete", "swap"])
    if kind == "flip":
        content[rng.randrange(len(content))] ^= 1 << rng.randrange(8)
    elif kind == "cut":
        del content[rng.randrange(len(content)) :]
    elif kind == "swap":
        (folder / other).write_bytes(content)
        content = files[other]
    (folder / name).unlink()
    if kind != "delete":
        (folder / name).write_bytes(content)
    return {name, other} if kind == "swap" else {name}


def all_answers(folder, key):
    engine = Engine.load(folder, "cpu", threads=1, trusted_key=key)
    return [ask(engine, grammar) for grammar in (None, "a", "b")]


def fails(check, *arguments):
    try:
        return False, check(*arguments)
    except EdgeDecodeError as error:
        assert "\n" not in str(error) and str(arguments[0]) in str(error)
        return True, None


@pytest.mark.parametrize("is_trusted", [False, True])
def test_seeded_corruptions(tmp_path, keys, is_trusted):
    folder = make_bundle(tmp_path / "bundle", a="one", b="two")
    key = keys[1] if is_trusted else None
    if is_trusted:
        sign(folder, keys[0])
    files, expected = contents(folder), all_answers(folder, key)
    for seed in range(trials(40, 1000)):
        touched = corrupt(folder, files, random.Random(seed))
        is_refused, found = fails(all_answers, folder, key)
        assert is_refused or (found == expected and not is_trusted), seed
        # Unsigned, the manifest's own text has no checksum: the model's name, say.
        is_reported, _ = fails(verify, folder, key)
        assert is_reported or (not is_trusted and set(map(str, touched)) == {"manifest.json"}), seed
        for name in touched:
            (folder / name).unlink(missing_ok=True)
            (folder / name).write_bytes(files[name])


@pytest.fixture
def folder(tmp_path):
    return make_bundle(tmp_path / "bundle", a="one", b="two")


@pytest.mark.parametrize("name", ["graphs/decoder-cpu.data", "grammars/a.grammar"])
def test_a_failing_disk_is_an_error_that_names_the_file(folder, name, monkeypatch):
    class Failing(io.FileIO):
        def readinto(self, buffer):
            raise OSError(errno.EIO, "Input/output error")

    opened = Folder.open
    monkeypatch.setattr(
        Folder, "open", lambda own, it: Failing(folder / it) if it == name else opened(own, it)
    )
    for check in (verify, lambda folder: all_answers(folder, None)):
        with pytest.raises(BundleError, match=f"{name}: cannot be read: Input/output error"):
            check(folder)


def test_two_grammars_under_each_other_s_names(folder):
    a, b = folder / "grammars/a.grammar", folder / "grammars/b.grammar"
    first, second = a.read_bytes(), b.read_bytes()
    a.write_bytes(second)
    assert ask(Engine.load(folder), "a") == "two"  # a copy, which a user may make
    b.write_bytes(first)
    with pytest.raises(BundleError, match=r"a\.grammar holds what the manifest lists for .*b"):
        ask(Engine.load(folder), "a")


@pytest.mark.parametrize("name", ["tokenizer.json", "graphs", "grammars/a.grammar", "config.json"])
def test_no_link_leads_outside(folder, tmp_path, name, keys):
    (folder / "config.json").write_text("{}")
    sign(folder, keys[0])
    shutil.move(folder / name, tmp_path / "outside")
    (folder / name).symlink_to(tmp_path / "outside")
    checks = [
        lambda: Bundle.open(folder, keys[1]),
        lambda: verify(folder),
        lambda: sign(folder, keys[0]),
        lambda: install(folder, tmp_path / "installed"),
        lambda: Bundle.open(folder),
    ]
    for check in checks:
        with pytest.raises(BundleError, match=f"{name}: is a link"):
            check()


def test_a_link_within_the_bundle_is_a_file_and_a_pipe_is_none(folder):
    (folder / "grammars/c.grammar").symlink_to("a.grammar")
    assert ask(Engine.load(folder), "c") == "one"
    (folder / "manifest.json").unlink()
    os.mkfifo(folder / "manifest.json")
    with pytest.raises(BundleError, match="not a regular file"):
        Bundle.open(folder)


@pytest.mark.parametrize(
    "location", [b"../../other.data", b"/no/such/the.dat", b"./unlisted.data2"]
)
def test_no_graph_takes_weights_from_elsewhere(folder, location):
    rewrite(folder, GRAPH, (folder / GRAPH).read_bytes().replace(b"decoder-cpu.data", location, 1))
    with pytest.raises(BundleError, match="takes weights from"):
        Bundle.open(folder)


def test_weights_are_found_wherever_onnx_allows_them():
    onnx = pytest.importorskip("onnx")

    def tensors(message, depth):
        """Fills each field that can hold a tensor, by onnx's own description of its format."""
        if isinstance(message, onnx.TensorProto):
            yield message
        elif depth:
            for field in message.DESCRIPTOR.fields:
                if field.message_type:
                    child = getattr(message, field.name)
                    yield from tensors(child.add() if hasattr(child, "add") else child, depth - 1)

    model = onnx.ModelProto()
    names = set()
    for number, tensor in enumerate(tensors(model, 5)):
        tensor.external_data.add(key="offset", value="location")
        names.add(tensor.external_data.add(key="location", value=f"w{number}").value)
    assert len(names) > 15 and find_external_files(model.SerializeToString()) == names
    assert find_external_files((TINY / GRAPH).read_bytes()) == {"decoder-cpu.data"}
