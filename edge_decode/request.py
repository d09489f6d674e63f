"""One request: its options checked, its prompt encoded and its budget set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Literal, get_args

from edge_decode.errors import RequestError
from edge_decode.forms import Form
from edge_decode.prompt import PromptEncoder
from edge_decode.sampling import Sampling

Prompt = str | Sequence[Mapping[str, str]]
OnLength = Literal["steer", "error"]

_CHARS_PER_TOKEN = 16
"""More than real text has. A longer description is passed over without being tokenized."""


@dataclass(frozen=True)
class Request:
    prompt: Prompt
    form: Form | None
    max_tokens: int
    sampling: Sampling
    describe: bool
    system: str | None
    on_length: OnLength | None

    def __post_init__(self) -> None:
        max_tokens: object = self.max_tokens
        if not isinstance(max_tokens, Integral) or int(max_tokens) < 0:
            raise RequestError(f"max_tokens is {max_tokens!r}. Give an integer, 0 or more")
        if self.max_tokens < self._min_tokens:
            raise RequestError(
                f"max_tokens is {self.max_tokens}, but the grammar needs {self._min_tokens} "
                "tokens to be sure of finishing. Raise max_tokens"
            )
        if not isinstance(self.sampling, Sampling):
            raise RequestError(f"sampling is {self.sampling!r}. Give a Sampling(...)")
        if not isinstance(self.system, str | None):
            raise RequestError(f"system must be a string, not {type(self.system).__name__}")
        if self.on_length not in (None, *get_args(OnLength)):
            raise RequestError(f"on_length is {self.on_length!r}. Use 'steer' or 'error'")

    def encode(self, encoder: PromptEncoder, context: int) -> list[int]:
        """The prompt's tokens, which leave room for at least the shortest answer."""
        system = self.system
        if self.form and self.describe:
            full, brief = self.form.descriptions
            if len(full) <= _CHARS_PER_TOKEN * context:
                tokens = encoder.encode(self.prompt, self._system_with(full))
                room = max(self._min_tokens, min(self.max_tokens, context // 4))
                if len(tokens) + room <= context:
                    return tokens
            system = self._system_with(brief)
        tokens = encoder.encode(self.prompt, system)
        if len(tokens) + max(self._min_tokens, 1) > context:
            raise RequestError(
                f"the prompt takes {len(tokens)} tokens and the answer at least "
                f"{max(self._min_tokens, 1)}, but the model's context holds {context}. "
                "Shorten the prompt"
            )
        return tokens

    @property
    def _min_tokens(self) -> int:
        return self.form.min_tokens if self.form else 0

    def _system_with(self, description: str) -> str | None:
        return "\n\n".join(text for text in (self.system, description) if text) or None
