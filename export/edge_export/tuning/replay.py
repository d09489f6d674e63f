"""Keeps a tuned model able to write text, by training it on some of the base model's own.

Under `tool_choice="auto"`, off-topic input gets text. A model that has only learned to end its
answer at once on such input would write nonsense.
"""

from collections.abc import Sequence
from itertools import cycle, islice
from random import Random

from edge_decode import Engine
from edge_decode.examples.example import Example
from edge_decode.request import Request
from edge_export.tuning.sequences import TrainingSequence

_SHARE = 0.05
"""Of the number of sequences that the grammars have."""
_MAX_TOKENS = 20
_OWN_PROMPTS = 16
_PROMPTS = (
    *("Hello there!", "Good evening. How was your day?", "Thank you very much.", "Who are you?"),
    *("What can you help me with?", "Tell me something about whales.", "Why is the sky blue?"),
    *("What is the longest river in Asia?", "How do I boil an egg?", "What is 12 times 3?"),
    *("Write a short poem about rain.", "I feel tired today.", "Explain what a battery does."),
    *("Suggest a name for a cat.", "Is it far from Rome to Paris?", "Goodbye for now."),
)


def draw_replay(
    engine: Engine, examples: Sequence[Example], trained: int, random: Random
) -> list[TrainingSequence]:
    """Returns the base model's answers with no grammar, to go with `trained` other sequences."""
    count = round(_SHARE * trained)
    # Prompts to decline come first, since those are the ones that will get text.
    own = sorted(random.sample(examples, len(examples)), key=lambda it: it.value is not None)
    prompts = [*(example.prompt for example in own[:_OWN_PROMPTS]), *_PROMPTS]
    sequences = []
    for prompt in random.sample(prompts, min(count, len(prompts))):
        request = Request(prompt, max_tokens=_MAX_TOKENS)
        tokens = engine.prepare(request).prompt
        if answer := engine.answer(request).token_ids:
            targets = range(len(tokens), len(tokens) + len(answer))
            sequences.append(TrainingSequence(tokens + answer, list(targets)))
    return list(islice(cycle(sequences), count))
