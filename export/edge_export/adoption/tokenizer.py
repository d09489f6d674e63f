"""Writes a bundle's tokenizer files from those of a model's folder."""

import json
from pathlib import Path

from edge_automata import Vocabulary
from edge_automata.errors import VocabularyError
from edge_automata.vocabulary.folder import read_settings, read_text
from edge_export.adoption.folder import OnnxFolder
from edge_export.adoption.settings import Document
from edge_export.adoption.trial import LEAST_TOKENS, trial_tokens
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

    unscored = set(range(width, len(vocabulary))) - vocabulary.control_tokens
    can_spell = len(tokens) >= LEAST_TOKENS and max(tokens) < width
    if not can_spell or any(vocabulary.token_bytes[token] for token in unscored):
        raise ExportError(
            f"{source.root}: the tokenizer, of {len(vocabulary)} tokens, does not fit the model, "
            f"of {width}. Use the tokenizer that the model was trained with."
        )
    # Chat models often name the end of a turn in only one place.
    named = dict.fromkeys([*source.settings.end_tokens, *vocabulary.end_tokens])
    ends = [token for token in named if 0 <= token < min(width, len(vocabulary))]
    if not ends:
        raise ExportError(
            f"{source.root}: names no end token. Set eos_token_id in its generation_config.json."
        )
    _write(folder / "generation_config.json", json.dumps({"eos_token_id": ends}) + "\n")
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
