"""Writes a bundle's tokenizer files from those of a model's folder."""

import json
from pathlib import Path

from edge_automata import Vocabulary
from edge_automata.errors import VocabularyError
from edge_automata.vocabulary.folder import read_settings, read_text
from edge_export.adoption.folder import OnnxFolder
from edge_export.adoption.settings import Document
from edge_export.adoption.trial import trial_tokens
from edge_export.bundling.tokenizer import require_fit, write_end_tokens
from edge_export.errors import ExportError


def write_tokenizer(source: OnnxFolder, folder: Path, width: int) -> list[int]:
    """`width` is the number of logits that the graph gives. Returns a text to try the graph on."""
    if not (source.root / "tokenizer.json").is_file():
        raise ExportError(
            f"{source.root}: has no tokenizer.json. Put the model's own there; transformers writes "
            "one from older tokenizer files with `save_pretrained`."
        )
    try:
        _copy(source.root, folder)
        vocabulary = Vocabulary.load(folder)
        tokens = trial_tokens(vocabulary)
    except VocabularyError as error:
        raise ExportError(str(error).replace(str(folder), str(source.root))) from error

    require_fit(source.root, vocabulary, tokens, width)
    named = [*source.settings.end_tokens, *vocabulary.end_tokens]
    write_end_tokens(source.root, folder, named, min(width, len(vocabulary)))
    return tokens


def _copy(root: Path, folder: Path) -> None:
    """A bundle has one place for each thing that a model's folder may keep in several."""
    settings = read_settings(root)
    _write(folder / "tokenizer.json", read_text(root / "tokenizer.json"))
    config = {**settings.special_tokens, "add_bos_token": settings.add_bos_token}
    kept = {name: value for name, value in sorted(config.items()) if value is not None}
    _write(folder / "tokenizer_config.json", json.dumps(kept, indent=2) + "\n")
    template = settings.chat_template or Document(root / "chat_template.json").get(
        str, "chat_template"
    )
    if template:
        _write(folder / "chat_template.jinja", template)


def _write(path: Path, text: str) -> None:
    path.write_bytes(text.encode(errors="replace"))
