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
"""More than real text has. A longer description is refused without being tokenized."""
_TOOLS = ("the list of tools", "Give fewer tools, shorten their descriptions or the prompt")
_GRAMMAR = ("the description of the grammar", "Shorten the grammar or the prompt")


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
        system, room = request.system or "", max(min_tokens, 1)
        framing = form.framing if form else _free_framing(request)
        self._check_size(messages, system)
        if not (form and request.describe):
            return self._undescribed(messages, system, framing, room)
        characters = len(form.description) + len(str(framing.tools))
        described = None
        if characters <= _CHARACTERS_PER_TOKEN * self.context:
            described = self.encoder.encode(messages, paragraphs(system, form.description), framing)
            if len(described) + room <= self.context:
                return described
        prompt = len(self._undescribed(messages, system, framing, room))
        size = f"{len(described) - prompt:,} tokens" if described else f"{characters:,} characters"
        what, remedy = _TOOLS if framing.call_format else _GRAMMAR
        raise ContextError(
            f"{what} takes {size}, the prompt {prompt:,} tokens and the answer at least {room}, "
            f"but the model's context holds {self.context:,}. {remedy}, or keep it out of the "
            'prompt with describe=False (--no-describe, or "describe": false) and say in the '
            "system prompt what to answer"
        )

    def _undescribed(
        self, messages: Sequence[Message], system: str, framing: Framing, room: int
    ) -> list[int]:
        tokens = self.encoder.encode(messages, system, replace(framing, tools=()))
        if len(tokens) + room > self.context:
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


def _free_framing(request: Request) -> Framing:
    """Terms allow no control token, so under them a thinking block could never be closed."""
    has_terms = request.ban or request.require or request.ban_tokens or request.allow_tokens
    return Framing(thinking="off" if has_terms else "template")
