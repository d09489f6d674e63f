"""Model folders as exporters write them, from the graphs in tests/fixtures/onnx."""

import json
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from edge_decode.bundle import Bundle
from edge_decode.session import Session
from edge_export import ExportOptions, export_bundle
from edge_export.adoption.reading import read_model

FIXTURES = Path(__file__).parents[2] / "fixtures"
EXPECTED = dict(np.load(FIXTURES / "onnx" / "expected.npz"))
TOKENS = EXPECTED["tokens"].tolist()


def model_folder(parent, name):
    folder = shutil.copytree(FIXTURES / "onnx" / name, parent / name)
    for file in ("tokenizer.json", "tokenizer_config.json", "chat_template.jinja"):
        shutil.copy(FIXTURES / "bundle-v1" / file, folder)
    return folder


def adopt(model, parent, **options):
    report = export_bundle(str(model), parent / "bundle", ExportOptions(**options))
    return Bundle.open(parent / "bundle"), report


def error(bundle, model="llama"):
    """Against PyTorch, over passes of many lengths with trims: as a share of the logits' spread."""
    session, expected = Session(bundle, "cpu", threads=1), EXPECTED[model]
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
def editing(path):
    model = read_model(path)
    yield model
    path.write_bytes(model.SerializeToString())
