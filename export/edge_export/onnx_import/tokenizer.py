"""Copies the tokenizer of an ONNX model's folder into a bundle."""

import json
from pathlib import Path

from edge_automata import Vocabulary
from edge_automata.errors import VocabularyError
from edge_automata.vocabulary.folder import read_settings, read_text
from edge_export.bundle.files import check_tokenizer_fits, write_generation_config
from edge_export.errors import ExportError
from edge_export.onnx_import.folder import OnnxFolder
from edge_export.onnx_import.settings import JsonFile
from edge_export.onnx_import.trial import encode_trial_text


def copy_tokenizer(source: OnnxFolder, folder: Path, width: int) -> list[int]:
    """Writes the tokenizer files into `folder`, and returns the tokens for the trial run.

    `width` is the number of logits that the graph gives.
    """
    if not (source.root / "tokenizer.json").is_file():
        raise ExportError(
            f"{source.root}: has no tokenizer.json. Put the model's own there; transformers writes "
            "one from older tokenizer files with `save_pretrained`."
        )
    try:
        _copy_files(source.root, folder)
        vocabulary = Vocabulary.load(folder)
        tokens = encode_trial_text(vocabulary)
    except VocabularyError as error:
        raise ExportError(str(error).replace(str(folder), str(source.root))) from error

    check_tokenizer_fits(source.root, vocabulary, tokens, width)
    end_tokens = [*source.settings.end_tokens, *vocabulary.end_tokens]
    generation = JsonFile(source.root / "generation_config.json").content
    write_generation_config(
        source.root, folder, generation, end_tokens, min(width, len(vocabulary))
    )
    return tokens


def _copy_files(root: Path, folder: Path) -> None:
    """Writes each setting to its one place in a bundle. A model's folder has several for each."""
    settings = read_settings(root)
    _write_text(folder / "tokenizer.json", read_text(root / "tokenizer.json"))
    config = {**settings.special_tokens, "add_bos_token": settings.add_bos_token}
    kept = {name: value for name, value in sorted(config.items()) if value is not None}
    _write_text(folder / "tokenizer_config.json", json.dumps(kept, indent=2) + "\n")
    template = settings.chat_template or JsonFile(root / "chat_template.json").get(
        str, "chat_template"
    )
    if template:
        _write_text(folder / "chat_template.jinja", template)


def _write_text(path: Path, text: str) -> None:
    path.write_bytes(text.encode(errors="replace"))
