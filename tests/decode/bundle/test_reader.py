import hashlib
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from edge_decode.bundle.reader import Bundle
from edge_decode.errors import BundleError, DeviceError
from edge_decode.model.loader import BundleSession
from tests.decode.tools.updates.bundles import edit_manifest

RUN_WITHOUT_TORCH = """
import json, sys
sys.modules.update(dict.fromkeys(["torch", "transformers", "optimum", "onnx", "onnx_ir"]))
from edge_decode.bundle.reader import Bundle
from edge_decode.model.loader import BundleSession
print(BundleSession(Bundle.open(sys.argv[1]), "cpu").next_logits(json.loads(sys.argv[2])).tolist())
"""


@pytest.fixture
def copy(tiny_bundle, tmp_path):
    return shutil.copytree(tiny_bundle, tmp_path / "bundle")


def test_version_1_runs_without_torch(tiny_bundle):
    """Never export this fixture again: it stands for the bundles already on devices.

    The expected logits are those of the torch model that it was made from.
    """
    expected = json.loads(tiny_bundle.with_suffix(".expected.json").read_bytes())
    command = [sys.executable, "-c", RUN_WITHOUT_TORCH, tiny_bundle, str(expected["tokens"])]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    np.testing.assert_allclose(json.loads(done.stdout), expected["logits"], atol=0.15)


def test_the_manifest_describes_the_files(tiny_bundle):
    files = Bundle.open(tiny_bundle).manifest.files
    assert len(files) == 8
    for name, entry in files.items():
        assert entry.sha256 == hashlib.sha256((tiny_bundle / name).read_bytes()).hexdigest()


def test_a_path_that_is_not_a_bundle(tmp_path):
    for path in (tmp_path / "absent", tmp_path / ("x" * 5000), "nul\0"):
        with pytest.raises(BundleError, match="no such folder"):
            Bundle.open(path)
    with pytest.raises(BundleError, match=r"has no manifest\.json.*edge-decode export"):
        Bundle.open(tmp_path)
    (tmp_path / "manifest.json").write_text('{"name": "a web app"}')
    with pytest.raises(BundleError, match="another program's"):
        Bundle.open(tmp_path)


def test_a_newer_format_is_named(copy):
    edit_manifest(copy, lambda manifest: manifest.update(version=2, graphs="of another shape"))
    with pytest.raises(BundleError, match=r"version 2.*Upgrade edge-decode"):
        Bundle.open(copy)


def test_unknown_keys_and_graphs_are_ignored(copy):
    def extend(manifest):
        cpu = manifest["graphs"][1]
        later = [{"role": "draft"}, {"provider": "npu"}, {"interface": "paged"}]
        manifest["graphs"][:0] = [{**cpu, **change, "note": 1} for change in later]
        manifest["later"] = {}

    edit_manifest(copy, extend)
    assert BundleSession(Bundle.open(copy), "cpu").next_logits([5]).any()


def test_a_manifest_saved_by_an_editor(copy, tiny_bundle):
    path = copy / "manifest.json"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert Bundle.open(copy).manifest == Bundle.open(tiny_bundle).manifest


@pytest.mark.parametrize("content", [b"", b'{"format": "edge-de', b"\xff\xfe", b"[" * 100_000])
def test_a_manifest_that_is_not_json(copy, content):
    (copy / "manifest.json").write_bytes(content)
    with pytest.raises(BundleError, match=r"damaged.*not valid JSON"):
        Bundle.open(copy)


@pytest.mark.parametrize("value", [None, True, -1, 1.5, [1], {"a": 1}])
def test_every_field_is_checked(copy, value):
    original = (copy / "manifest.json").read_bytes()
    records = [lambda m: m, lambda m: m["graphs"][0], lambda m: m["files"]["tokenizer.json"]]
    for record in records:
        for key in record(json.loads(original)):
            (copy / "manifest.json").write_bytes(original)
            edit_manifest(copy, lambda m, record=record, key=key: record(m).update({key: value}))
            with pytest.raises(BundleError):
                Bundle.open(copy)


@pytest.mark.parametrize("path", ["../x", "/x", "graphs/../../x", "C:\\x", ""])
def test_paths_stay_inside(copy, path):
    edit_manifest(copy, lambda m: m["files"].update({path: m["files"]["tokenizer.json"]}))
    with pytest.raises(BundleError, match="not a valid path"):
        Bundle.open(copy)


def test_a_missing_or_cut_file_is_named(copy):
    weights = copy / "graphs" / "decoder-cpu.data"
    weights.write_bytes(b"cut")
    with pytest.raises(BundleError, match=r"decoder-cpu\.data has 3 bytes instead of"):
        Bundle.open(copy)
    weights.unlink()
    with pytest.raises(BundleError, match=r"decoder-cpu\.data is missing"):
        Bundle.open(copy)


def test_a_garbled_graph_is_named(copy, capfd):
    graph = copy / "graphs" / "decoder-cpu.onnx"
    graph.write_bytes(b"\xff" * graph.stat().st_size)
    with pytest.raises(BundleError, match=r"damaged.*decoder-cpu\.onnx"):
        BundleSession(Bundle.open(copy), "cpu")
    assert capfd.readouterr() == ("", "")


def test_a_runtime_too_old_is_named(copy):
    edit_manifest(copy, lambda manifest: manifest["graphs"][1].update(min_onnxruntime="1.1000"))
    with pytest.raises(DeviceError, match=r"needs ONNX Runtime 1\.1000"):
        BundleSession(Bundle.open(copy), "cpu")


def test_grammars_are_files(copy):
    bundle = Bundle.open(copy)
    assert bundle.list_grammars() == []
    (copy / "grammars").mkdir()
    for name in ("log line", "größe", "a.v2"):
        bundle.get_grammar_path(name).touch()
    for other in ("._a.grammar", "notes.txt"):
        (copy / "grammars" / other).touch()
    assert bundle.list_grammars() == ["a.v2", "größe", "log line"]


@pytest.mark.parametrize("name", ["", "..", "../x", "/x", "a\\b", "c:x", "\0", "\ud800", "x" * 300])
def test_grammar_names_stay_inside(tiny_bundle, name):
    with pytest.raises(BundleError, match="cannot name a grammar"):
        Bundle.open(tiny_bundle).get_grammar_path(name)
