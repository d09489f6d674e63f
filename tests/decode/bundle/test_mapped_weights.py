"""`cp` over a bundle truncates each file and writes it again, under a load or a running engine."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from edge_automata import Vocabulary
from edge_decode import BundleError, Engine
from edge_decode.bundle.reader import Bundle
from edge_decode.tools.prefill import store_prefixes
from tests.decode.processes import succeeds
from tests.decode.tools.updates.bundles import ask, make_bundle, save_grammars

FIXTURES = Path(__file__).parents[2] / "fixtures"
SYSTEM = "Name the place, and nothing else."

RUNNING = """
import random, sys, threading
from pathlib import Path
from edge_automata import Grammar, Regex, compile_grammar
from edge_decode import Engine

sys.platform = sys.argv[1]
for folder in map(Path, sys.argv[2:]):
    engine = Engine.load(folder, "cpu", 1)
    (folder / "grammars").mkdir(exist_ok=True)
    stored = folder / "grammars/word.grammar"
    compile_grammar(Regex("[a-z]{6}"), engine.vocabulary).save(stored)
    grammars = (None, "word", Grammar.load(stored, engine.vocabulary))

    def answers():
        return [engine.generate("Hi", each, 8, describe=False).text for each in grammars]

    def overwrite():
        for path, size in sizes.items():
            path.write_bytes(random.Random(0).randbytes(size))

    expected = answers()
    sizes = {path: path.stat().st_size for path in folder.rglob("*") if path.is_file()}
    for path in sizes:
        path.write_bytes(b"")
    assert answers() == expected
    copying = threading.Thread(target=overwrite)
    copying.start()
    assert answers() == expected
    copying.join()
    assert answers() == expected
"""

# ONNX Runtime's load cannot be stopped midway, so a pass reads its mappings in its place.
LOADING = """
import contextlib, signal, sys
from pathlib import Path
import numpy as np, pytest, edge_devices
from edge_decode import BundleError, Engine
from edge_decode.bundle.reader import Bundle
from edge_decode.model.backends import KVCacheConfig, ShortlistBackend

weights = Path(sys.argv[1], "graphs/decoder-cpu.data")
width = Bundle.open(sys.argv[1]).manifest.logits_width
whole, open_graph = weights.read_bytes(), edge_devices.open_graph
for meanwhile in (b"", whole[::-1]):

    def open_during_a_copy(*arguments, **keywords):
        session = open_graph(*arguments, **keywords)
        weights.write_bytes(meanwhile)
        logits = np.empty((1, width), np.float32)
        with contextlib.suppress(RuntimeError):
            backend = ShortlistBackend(session, KVCacheConfig("cpu", 8))
            backend.forward(np.arange(2), 0, [1], logits)
        weights.write_bytes(whole)
        return session

    edge_devices.open_graph = open_during_a_copy
    with pytest.raises(BundleError, match="decoder-cpu.data"):
        Engine.load(sys.argv[1], "cpu", 1)
    assert weights.read_bytes() == whole

edge_devices.open_graph, seen = open_graph, []
signal.signal(signal.SIGBUS, lambda *_: seen.append("the program's own handler"))
Engine.load(sys.argv[1], "cpu", 1)
signal.raise_signal(signal.SIGBUS)
assert seen
"""


def copy_of(name, tmp_path):
    return shutil.copytree(FIXTURES / f"bundle-{name}", tmp_path / name)


@pytest.mark.parametrize("platform", sorted({sys.platform, "darwin"}))
def test_a_running_engine_goes_on_with_what_it_loaded(tmp_path, platform):
    folders = [copy_of(name, tmp_path) for name in ("v1", "shortlist", "stepwise")]
    succeeds(RUNNING, platform, *folders)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a private copy is loaded")
def test_a_load_stops_even_if_the_old_weights_are_put_back(tmp_path):
    succeeds(LOADING, copy_of("shortlist", tmp_path))


def test_a_load_takes_no_tokenizer_but_the_one_that_it_checked(tmp_path, monkeypatch):
    folder, load = copy_of("v1", tmp_path), Vocabulary.load

    def load_after_a_copy(path):
        (folder / "tokenizer_config.json").write_text('{"chat_template": "Other words"}')
        return load(path)

    monkeypatch.setattr(Vocabulary, "load", load_after_a_copy)
    with pytest.raises(BundleError, match=r"tokenizer_config\.json"):
        Engine.load(folder, "cpu", 1)


def test_weights_that_change_after_a_full_check_are_checked_again(tmp_path):
    bundle = Bundle.open(copy_of("shortlist", tmp_path))
    bundle.check_every_file()
    weights = bundle.path / "graphs/decoder-cpu.data"
    (tmp_path / "other").write_bytes(weights.read_bytes()[::-1])
    (tmp_path / "other").replace(weights)
    with (
        pytest.raises(BundleError, match="checksum"),
        bundle.open_graph(bundle.manifest.graphs[0]),
    ):
        pass


@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_a_grammar_that_was_replaced_before_its_first_use_is_refused(tmp_path, share):
    folder = make_bundle(tmp_path / "bundle", a="one", b="three")
    engine = Engine.load(folder, "cpu", 1)
    a, b = folder / "grammars/a.grammar", folder / "grammars/b.grammar"
    own, other = a.read_bytes(), b.read_bytes()
    a.write_bytes(other[: int(len(other) * share)])
    with pytest.raises(BundleError, match=r"a\.grammar has changed"):
        ask(engine, "a")
    a.write_bytes(own)
    save_grammars(folder, c="new")
    assert [ask(engine, name) for name in "abc"] == ["one", "three", "new"]


@pytest.mark.parametrize("was_used", [False, True])
def test_a_stored_prefix_is_kept_or_computed_again(tmp_path, was_used):
    folder = copy_of("shortlist", tmp_path)
    expected = Engine.load(folder, "cpu", 1).generate("Oslo", max_tokens=8, system=SYSTEM).text
    length = store_prefixes(folder, [], SYSTEM, True)["system"]
    engine = Engine.load(folder, "cpu", 1)
    if was_used:
        engine.generate("Porto", max_tokens=1, system=SYSTEM)
    rows = folder / "prefixes/system.kv"
    rows.write_bytes(os.urandom(rows.stat().st_size))
    result = engine.generate("Oslo", max_tokens=8, system=SYSTEM)
    assert (result.text, result.stats.cached_tokens >= length) == (expected, was_used)
