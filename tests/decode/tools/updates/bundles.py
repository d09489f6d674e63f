"""Helpers that build, damage and read small test bundles."""

import hashlib
import json
import shutil
from pathlib import Path

from edge_automata import Choice, Vocabulary, compile_grammar
from edge_decode import Engine
from edge_decode.bundle.reader import Bundle
from edge_decode.bundle.writer import update_bundle
from tests.conftest import IS_FULL

TINY = Path(__file__).parents[3] / "fixtures" / "bundle-v1"


def trials(quick, full):
    """Returns `full` if EDGE_DECODE_TEST_FULL is set, and otherwise `quick`."""
    return full if IS_FULL else quick


def save_grammars(folder, **answers):
    """Saves a grammar under each name, which accepts only the given answer."""
    vocabulary = Vocabulary.load(TINY)
    (folder / "grammars").mkdir(exist_ok=True)
    for name, answer in answers.items():
        compile_grammar(Choice([answer]), vocabulary).save(folder / "grammars" / f"{name}.grammar")


def make_bundle(folder, **answers):
    shutil.copytree(TINY, folder)
    with update_bundle(folder) as staged:
        save_grammars(staged, **answers)
    return folder


def answers(folder):
    """Returns the one answer of each stored grammar, by name."""
    bundle, vocabulary = Bundle.open(folder), Vocabulary.load(folder)
    return {
        name: bundle.load_grammar(name, vocabulary).matcher().forced_bytes().decode()
        for name in bundle.list_grammars()
    }


def ask(engine: Engine, grammar):
    return engine.generate("Hi", grammar, max_tokens=12, describe=False).text


def edit_manifest(folder, change):
    manifest = json.loads((folder / "manifest.json").read_bytes())
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


def rewrite(folder, name, content):
    """Replaces a file that export wrote, and updates its entry in the manifest."""
    (folder / name).write_bytes(content)
    entry = {"size": len(content), "sha256": hashlib.sha256(content).hexdigest()}
    edit_manifest(folder, lambda manifest: manifest["files"].update({name: entry}))


def flip(path, at=-1):
    content = bytearray(path.read_bytes())
    content[at] ^= 1
    path.write_bytes(content)


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
