"""What the server reads from its bundle at the start: names, and how the model wants sampling."""

from dataclasses import dataclass
from typing import Any

from edge_decode.bundle.integrity import read_checked, translate_read_errors
from edge_decode.bundle.manifest import make_damaged_error
from edge_decode.bundle.reader import Bundle
from edge_decode.errors import RequestError
from edge_decode.sampling import Sampling
from edge_decode.server.errors import ApiError
from edge_decode.server.fields import FieldReader, parse_json

_GENERATION_CONFIG = "generation_config.json"
_FLOATS = {"temperature": 1.0, "top_p": 1.0, "min_p": 0.0, "repetition_penalty": 1.0}
"""Hugging Face's keys, each with OpenAI's default for a model that does not set it."""


@dataclass(frozen=True)
class ServedModel:
    name: str
    grammar_names: list[str]
    sampling: Sampling
    """The defaults for free text."""

    @classmethod
    def read(cls, bundle: Bundle) -> "ServedModel":
        try:
            sampling = _parse_sampling(FieldReader(_read_generation_config(bundle)))
        except (ApiError, RequestError) as error:
            reason = error.message if isinstance(error, ApiError) else str(error)
            raise make_damaged_error(bundle.path, f"in {_GENERATION_CONFIG}, {reason}") from None
        return cls(bundle.manifest.model, bundle.list_grammars(), sampling)


def _read_generation_config(bundle: Bundle) -> Any:
    name = _GENERATION_CONFIG
    if name not in bundle.manifest.files:
        return {}
    with translate_read_errors(bundle.path, name), (bundle.path / name).open("rb") as file:
        return parse_json(read_checked(bundle.path, name, file, bundle.manifest.files[name]))


def _parse_sampling(config: FieldReader) -> Sampling:
    floats = {name: config.pop(name, float, default=default) for name, default in _FLOATS.items()}
    if not config.pop("do_sample", bool, default=True):
        floats["temperature"] = 0.0
    return Sampling(top_k=max(config.pop("top_k", int, default=0), 0), **floats)
