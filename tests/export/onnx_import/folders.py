"""Model folders as exporters write them, from the graphs in tests/fixtures/onnx."""

import json
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from edge_decode.bundle.reader import Bundle
from edge_decode.model.loader import BundleSession
from edge_export import ExportOptions, export_bundle
from edge_export.onnx_import.graph_file import read_model

FIXTURES = Path(__file__).parents[2] / "fixtures"
EXPECTED = dict(np.load(FIXTURES / "onnx" / "expected.npz"))
TOKENS = EXPECTED["tokens"].tolist()


def model_folder(parent, name):
    folder = shutil.copytree(FIXTURES / "onnx" / name, parent / name)
    for file in ("tokenizer.json", "tokenizer_config.json", "chat_template.jinja"):
        shutil.copy(FIXTURES / "bundle-v1" / file, folder)
    return folder


def import_model(model, parent, encoder="none", **options):
    report = export_bundle(str(model), parent / "bundle", ExportOptions(encoder=encoder, **options))
    return Bundle.open(parent / "bundle"), report


def logit_error(bundle, model="llama"):
    """Return the error against PyTorch over passes and trims, relative to the logits' spread."""
    session, expected = BundleSession(bundle, "cpu", threads=1), EXPECTED[model]
    rows = []
    for count in (9, 1, 1, 3, 1, 2, 26, 1, 4):
        end = session.length + count
        rows.append(session.score([*TOKENS[session.length : end], 7, 8][: count + end % 3])[:count])
        session.trim(end)
    return (np.concatenate(rows)[:, : expected.shape[1]] - expected).std() / expected.std()


def edit(path, key, value):
    """Sets a dotted key of a JSON file, which need not exist."""
    document = holder = json.loads(path.read_bytes()) if path.exists() else {}
    *parents, last = key.split(".")
    for name in parents:
        holder = holder.setdefault(name, {})
    holder[last] = value
    path.write_text(json.dumps(document))


@contextmanager
def edit_graph(path):
    model = read_model(path)
    yield model
    path.write_bytes(model.SerializeToString())
