import json
import shutil
import subprocess
from pathlib import Path

import pytest

from edge_automata import Vocabulary
from edge_decode.bundle.folder import COMMITTED_FOLDER
from edge_decode.bundle.reader import Bundle
from edge_decode.bundle.signatures import generate_key
from edge_decode.bundle.writer import update_bundle
from edge_decode.errors import BundleError
from edge_decode.tools.sign import sign
from edge_decode.tools.verify import verify
from tests.decode.tools.updates.bundles import (
    TINY,
    contents,
    edit_manifest,
    flip,
    make_bundle,
    rewrite,
    save_grammars,
)


@pytest.fixture
def signed(tmp_path, keys):
    folder = make_bundle(tmp_path / "bundle", a="one")
    sign(folder, keys[0])
    return folder


def test_from_a_new_key_to_a_trusted_bundle(tmp_path, cli):
    folder, key = shutil.copytree(TINY, tmp_path / "bundle"), tmp_path / "key.pem"
    save_grammars(folder, a="one")
    assert cli("sign", "--new-key", key).exit_code == 0
    assert key.stat().st_mode & 0o077 == 0
    assert "exists already" in cli("sign", "--new-key", key).stderr
    refused = cli("verify", folder, "--trusted-key", f"{key}.pub", "--json")
    assert refused.exit_code == 1 and "is not signed" in json.loads(refused.stdout)["error"]
    assert cli("sign", folder).exit_code == 2
    assert cli("sign", folder, "--key", key).exit_code == 0
    assert "Signature: unchecked" in cli("verify", folder).stdout
    assert json.loads(cli("verify", folder, "--trusted-key", f"{key}.pub", "--json").stdout) == {
        "ok": True,
        "model": "tiny-random-llama",
        "files": 9,
        "grammars": ["a"],
        "unlisted": [],
        "signature": "trusted",
    }


@pytest.mark.parametrize(
    ("name", "message"),
    [(".", "exists already"), ("absent/key.pem", "cannot be written")],
)
def test_a_new_key_needs_the_name_of_a_new_file(tmp_path, monkeypatch, name, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(BundleError, match=message):
        generate_key(Path(name))


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_openssl_makes_the_keys_and_accepts_the_signature(signed, tmp_path):
    def openssl(line):
        subprocess.run(["openssl", *line.split()], cwd=tmp_path, check=True, capture_output=True)

    openssl("genpkey -algorithm ed25519 -out own.pem")
    openssl("pkey -in own.pem -pubout -out own.pub")
    sign(signed, tmp_path / "own.pem")
    files = "-in bundle/manifest.json -sigfile bundle/manifest.sig"
    openssl(f"pkeyutl -verify -rawin -pubin -inkey own.pub {files}")
    assert Bundle.open(signed, tmp_path / "own.pub").is_signed


ALTERATIONS = {
    "is not signed": lambda folder: (folder / "manifest.sig").unlink(),
    "was altered": lambda folder: edit_manifest(folder, lambda m: m.update(context=9)),
    "was altered, or": lambda folder: rewrite(folder, "chat_template.jinja", b"Say yes"),
    "another key": lambda folder: flip(folder / "manifest.sig"),
    "decoder-cuda.data": lambda folder: flip(folder / "graphs/decoder-cuda.data"),
    "damaged: grammars/a": lambda folder: save_grammars(folder, a="two"),
    "a.grammar is missing": lambda folder: (folder / "grammars/a.grammar").unlink(),
    "b.grammar is not in": lambda folder: save_grammars(folder, b="two"),
    "map.json is not in": lambda folder: (folder / "special_tokens_map.json").write_text("{}"),
}


@pytest.mark.parametrize("message", ALTERATIONS)
def test_an_altered_bundle_does_not_open(signed, keys, message):
    ALTERATIONS[message](signed)
    with pytest.raises(BundleError, match=message):
        Bundle.open(signed, trusted_key=keys[1])


def test_a_hidden_copy_does_not_vouch_for_an_altered_file(signed, keys):
    settings = signed / "special_tokens_map.json"
    settings.write_text("{}")
    sign(signed, keys[0])
    (signed / COMMITTED_FOLDER).mkdir()
    shutil.copy(settings, signed / COMMITTED_FOLDER)
    settings.write_text('{"eos_token": "a"}')
    with pytest.raises(BundleError, match=r"special_tokens_map\.json has 18 bytes"):
        Bundle.open(signed, trusted_key=keys[1])


def test_a_grammar_that_comes_after_opening_is_refused(signed, keys):
    bundle = Bundle.open(signed, trusted_key=keys[1])
    (signed / "manifest.sig").unlink()
    save_grammars(signed, a="two", b="two")
    for name in "ab":
        with pytest.raises(BundleError, match=f"{name}.grammar"):
            bundle.load_grammar(name, Vocabulary.load(signed))


def test_a_signed_bundle_is_not_changed_and_a_damaged_one_not_signed(signed, keys):
    with pytest.raises(BundleError, match="is signed"), update_bundle(signed):
        pass
    flip(signed / "graphs/decoder-cpu.data")
    before = contents(signed)
    with pytest.raises(BundleError, match="damaged"):
        sign(signed, keys[0])
    assert contents(signed) == before


def test_keys_as_people_save_and_mistake_them(signed, keys, tmp_path):
    private, public = keys
    for key in keys:
        key.write_bytes(b"\xef\xbb\xbf" + key.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    sign(signed, private)
    assert Bundle.open(signed, public).is_signed
    with pytest.raises(BundleError, match=r"not an unencrypted Ed25519 private key"):
        sign(signed, public)
    mistakes = {
        private: "not an Ed25519 public key",
        tmp_path / "absent": "cannot be read",
        generate_key(tmp_path / "other.pem"): "another key",
    }
    for key, message in mistakes.items():
        with pytest.raises(BundleError, match=message):
            Bundle.open(signed, key)


def test_a_bundle_signed_by_version_1_stays_trusted(tmp_path):
    """Never make this fixture again: it stands for the bundles already on devices."""
    fixtures, folder = TINY.parent, shutil.copytree(TINY, tmp_path / "bundle")
    for name in ("manifest.json", "manifest.sig"):
        shutil.copy(fixtures / "signed-v1" / name, folder)
    (folder / "grammars").mkdir()
    shutil.copy(fixtures / "format-v1.grammar", folder / "grammars/first.grammar")
    report = verify(folder, fixtures / "signed-v1/key.pub")
    assert (report.signature, report.grammars) == ("trusted", ["first"])
