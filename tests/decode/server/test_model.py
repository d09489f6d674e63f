"""The model's own sampling settings, which are the defaults for free text."""

import hashlib
import json
import shutil

import pytest

from edge_decode import Sampling
from edge_decode.bundle.reader import Bundle
from edge_decode.errors import BundleError
from edge_decode.server.model import ServedModel
from tests.decode.server.servers import CHAT, chat, serve_on_thread

NAME = "generation_config.json"
SETTINGS = {"top_k": 9, "top_p": 0.8, "min_p": 0.01, "repetition_penalty": 1.3}


def copy_with(tiny_bundle, tmp_path, **settings):
    bundle = shutil.copytree(tiny_bundle, tmp_path / "bundle")
    data = json.dumps(json.loads((bundle / NAME).read_bytes()) | settings).encode()
    (bundle / NAME).write_bytes(data)
    manifest = json.loads((bundle / "manifest.json").read_bytes())
    manifest["files"][NAME] = {"size": len(data), "sha256": hashlib.sha256(data).hexdigest()}
    (bundle / "manifest.json").write_text(json.dumps(manifest))
    return bundle


def test_they_apply_to_free_text_unless_the_request_has_its_own(tiny_bundle, tmp_path):
    bundle = copy_with(tiny_bundle, tmp_path, do_sample=True, temperature=0.6, **SETTINGS)
    with serve_on_thread(bundle) as server:
        for given, sampling in [
            ({}, Sampling(0.6, 3, **SETTINGS)),
            ({"temperature": 2, "top_k": -1}, Sampling(2, 3, **SETTINGS | {"top_k": 0})),
        ]:
            expected = server.engine.generate("Hi", max_tokens=20, sampling=sampling).text
            assert server.ask(CHAT, chat(seed=3, max_tokens=20, **given)).content == expected
        request = chat(guided_regex="[a-c]{20}", decline=False)
        greedy = request | {"temperature": 0, "repetition_penalty": 1}
        assert server.ask(CHAT, request).content == server.ask(CHAT, greedy).content


@pytest.mark.parametrize(
    ("settings", "sampling"),
    [
        ({}, Sampling(1.0)),
        ({"do_sample": False, "temperature": 0.6}, Sampling(0.0)),
        ({"temperature": 0.6, "top_k": None}, Sampling(0.6)),
    ],
)
def test_settings_that_are_missing_or_turn_sampling_off(tiny_bundle, tmp_path, settings, sampling):
    bundle = Bundle.open(copy_with(tiny_bundle, tmp_path, **settings))
    assert ServedModel.read(bundle).sampling == sampling


@pytest.mark.parametrize("top_p", [7, "high"])
def test_a_bad_setting_is_named(tiny_bundle, tmp_path, top_p):
    with pytest.raises(BundleError, match=f"{NAME}, top_p"):
        ServedModel.read(Bundle.open(copy_with(tiny_bundle, tmp_path, top_p=top_p)))


def test_a_file_that_changes_after_the_bundle_is_opened_is_refused(tiny_bundle, tmp_path):
    bundle = Bundle.open(copy_with(tiny_bundle, tmp_path, top_k=5))
    (bundle.path / NAME).write_text((bundle.path / NAME).read_text().replace(": 5", ": 6"))
    with pytest.raises(BundleError, match=NAME):
        ServedModel.read(bundle)
