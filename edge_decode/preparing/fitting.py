"""A request's prompt with the description of its form, fitted into the model's context."""

from dataclasses import replace

from edge_decode.errors import ContextError
from edge_decode.preparing.forms import Form
from edge_decode.prompting.encoder import Framing, PromptEncoder
from edge_decode.prompting.messages import Prompt

_CHARS_PER_TOKEN = 16
"""More than real text has. A longer description is passed over without being tokenized."""


def fit_prompt(
    encoder: PromptEncoder,
    prompt: Prompt,
    *,
    system: str | None,
    describe: bool,
    form: Form | None,
    min_tokens: int,
    max_tokens: int,
    context: int,
) -> list[int]:
    """The prompt's tokens, which leave room for an answer of `min_tokens` at least."""
    framing = form.framing if form else Framing()
    if form and describe:
        full, brief = form.descriptions
        if len(full) + len(str(framing.tools)) <= _CHARS_PER_TOKEN * context:
            tokens = encoder.encode(prompt, _joined(system, full), framing)
            if len(tokens) + max(min_tokens, min(max_tokens, context // 4)) <= context:
                return tokens
        system = _joined(system, brief)
    tokens = encoder.encode(prompt, system, replace(framing, tools=()))
    if len(tokens) + max(min_tokens, 1) > context:
        raise ContextError(
            f"the prompt takes {len(tokens)} tokens and the answer at least "
            f"{max(min_tokens, 1)}, but the model's context holds {context}. Shorten the prompt"
        )
    return tokens


def _joined(system: str | None, description: str) -> str | None:
    return "\n\n".join(text for text in (system, description) if text) or None
