"""The files and manifest entries that every export writes, from PyTorch or from ONNX."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from edge_automata import Vocabulary
from edge_decode.bundle.integrity import hash_file
from edge_decode.bundle.manifest import MANIFEST_FILE, FileEntry, ProfileEntry
from edge_decode.bundle.reader import TUNING_FILE
from edge_decode.model.loader import has_logits_for_all_text
from edge_devices.profile import Profile
from edge_export.errors import ExportError

GRAPHS_FOLDER = "graphs"
TOKENIZER_FILES = (
    "chat_template.jinja",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
)
EXPORTED_NAMES = frozenset({MANIFEST_FILE, GRAPHS_FOLDER, TUNING_FILE, *TOKENIZER_FILES})
"""The top-level entries that an export replaces. Any others are the user's, and are kept."""

MIN_CHECK_TOKENS = 16
"""The fewest tokens that a graph may be validated on."""

_SAMPLING_KEYS = ("do_sample", "temperature", "top_k", "top_p", "min_p", "repetition_penalty")


def make_profile_entry(profile: Profile) -> ProfileEntry:
    return ProfileEntry(profile.name, profile.to_settings())


def describe_files(folder: Path) -> dict[str, FileEntry]:
    """Returns the size and checksum of each file under `folder`, by relative path."""
    paths = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
    return {name: _describe_file(path) for name, path in sorted(paths.items()) if path.is_file()}


def _describe_file(path: Path) -> FileEntry:
    with path.open("rb") as file:
        return hash_file(file)


def check_tokenizer_fits(
    model: object, vocabulary: Vocabulary, tokens: Sequence[int], width: int
) -> None:
    """Raises unless the tokenizer can belong to a model that gives `width` logits.

    `tokens` is the validation text, encoded with that tokenizer.
    """
    if (
        len(tokens) < MIN_CHECK_TOKENS
        or max(tokens) >= width
        or not has_logits_for_all_text(vocabulary, width)
    ):
        raise ExportError(
            f"{model}: the tokenizer, of {len(vocabulary)} tokens, does not fit the model, of "
            f"{width}. Use the tokenizer that the model was trained with."
        )


def write_generation_config(
    model: object, folder: Path, settings: Mapping[str, Any], candidates: Iterable[int], size: int
) -> None:
    """Writes generation_config.json, with the end tokens and the sampling among `settings`.

    Every candidate below `size` is an end token, because chat models often name the end-of-turn
    token in only one of their files. `size` is the number of tokens that both the tokenizer and the
    model have.
    """
    end_tokens = [token for token in dict.fromkeys(candidates) if 0 <= token < size]
    if not end_tokens:
        raise ExportError(
            f"{model}: names no end token. Set eos_token_id in its generation_config.json."
        )
    sampling = {key: settings[key] for key in _SAMPLING_KEYS if settings.get(key) is not None}
    for key, value in sampling.items():
        is_number = type(value) in (int, float) and -math.inf < value < math.inf
        if not (isinstance(value, bool) if key == "do_sample" else is_number):
            wanted = "true or false" if key == "do_sample" else "a number"
            raise ExportError(
                f"{model}: generation_config.json: {key} is {json.dumps(value)[:60]}. Set it to "
                f"{wanted}, or delete it."
            )
    content = json.dumps({"eos_token_id": end_tokens} | sampling)
    (folder / "generation_config.json").write_bytes(content.encode() + b"\n")
