"""What the files beside a tokenizer.json say: special tokens, chat template and end tokens."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from edge_automata.errors import VocabularyError

SETTINGS_FILES = (
    "chat_template.jinja",
    "config.json",
    "generation_config.json",
    "special_tokens_map.json",
    "tokenizer_config.json",
)
"""All that are read here. A bundle checks where each one leads."""


@dataclass(frozen=True)
class TokenizerSettings:
    special_tokens: dict[str, str] = field(default_factory=dict)
    """Texts by the name that a chat template knows them by, such as `eos_token`."""
    chat_template: str | None = None
    add_bos_token: bool | None = None
    """Overrides the post-processor of tokenizer.json, where it is set."""


def read_settings(folder: Path) -> TokenizerSettings:
    config = _read_optional(folder / "tokenizer_config.json")
    named = config | _read_optional(folder / "special_tokens_map.json")
    texts = {
        name: token.get("content") if isinstance(token, dict) else token
        for name, token in named.items()
        if name.endswith("_token")
    }
    return TokenizerSettings(
        special_tokens={name: text for name, text in texts.items() if isinstance(text, str)},
        chat_template=_chat_template(folder, config.get("chat_template")),
        add_bos_token=config.get("add_bos_token"),
    )


def read_end_ids(folder: Path) -> list[Any]:
    """The `eos_token_id` that generation uses, as a list."""
    for name in ("generation_config.json", "config.json"):
        ids = _read_optional(folder / name).get("eos_token_id")
        if ids is not None:
            return ids if isinstance(ids, list) else [ids]
    return []


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise VocabularyError(f"{path}: cannot be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise VocabularyError(
            f"{path}: is not UTF-8 text. Use the model's own file; for a SentencePiece or "
            "tiktoken model, save its tokenizer.json with transformers"
        ) from error


def parse_object(text: str, path: Path) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise VocabularyError(f"{path}: is not JSON ({error}). Copy the file again") from error
    if not isinstance(value, dict):
        raise VocabularyError(f"{path}: does not hold a JSON object. Copy the file again")
    return value


def _read_optional(path: Path) -> dict[str, Any]:
    return parse_object(read_text(path), path) if path.is_file() else {}


def _chat_template(folder: Path, configured: Any) -> str | None:
    if (path := folder / "chat_template.jinja").is_file():
        return read_text(path)
    if isinstance(configured, list):
        defaults = (e for e in configured if isinstance(e, dict) and e.get("name") == "default")
        configured = next(defaults, {}).get("template")
    return configured if isinstance(configured, str) and configured else None
