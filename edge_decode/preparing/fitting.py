"""A request's prompt with the description of its form, fitted into the model's context."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from edge_decode.errors import ContextError
from edge_decode.preparing.forms import Form
from edge_decode.prompting.encoder import Framing, PromptEncoder, paragraphs
from edge_decode.prompting.messages import Message
from edge_decode.request import Request

MAX_CHARACTERS = 2_000_000
"""More than a context of 128k tokens holds."""
_CHARACTERS_PER_TOKEN = 16
"""More than real text has. A longer description is passed over without being tokenized."""


@dataclass(frozen=True)
class Fitter:
    encoder: PromptEncoder
    context: int
    longest_token: int
    """In bytes."""

    def fit(
        self, request: Request, messages: Sequence[Message], form: Form | None, min_tokens: int
    ) -> list[int]:
        """The tokens of `messages`, which leave room for an answer of `min_tokens` at least."""
        system, framing = request.system or "", form.framing if form else Framing()
        self._check_size(messages, system)
        if form and request.describe:
            full, brief = form.descriptions
            if len(full) + len(str(framing.tools)) <= _CHARACTERS_PER_TOKEN * self.context:
                tokens = self.encoder.encode(messages, paragraphs(system, full), framing)
                room = max(min_tokens, min(request.max_tokens, self.context // 4))
                if len(tokens) + room <= self.context:
                    return tokens
            system = paragraphs(system, brief)
        tokens = self.encoder.encode(messages, system, replace(framing, tools=()))
        if len(tokens) + (room := max(min_tokens, 1)) > self.context:
            raise ContextError(
                f"the prompt takes {len(tokens)} tokens and the answer at least {room}, but the "
                f"model's context holds {self.context}. Shorten the prompt"
            )
        return tokens

    def _check_size(self, messages: Sequence[Message], system: str) -> None:
        """Tokenizing holds the GIL and heeds no deadline, so what cannot fit is spared it."""
        size = sum(len(m["content"]) + len(str(m.get("tool_calls", ""))) for m in messages)
        size += len(system)
        limit = min(self.context * self.longest_token, MAX_CHARACTERS)
        if size > limit or len(messages) > self.context:
            raise ContextError(
                f"the prompt has {size:,} characters in {len(messages):,} message(s), but the "
                f"model's context holds {self.context} tokens. Shorten the prompt"
            )
