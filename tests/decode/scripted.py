"""The tiny engine with a model that says what a test tells it to."""

import numpy as np

from edge_decode.model.runner import SerialRunner

OPENING = b"<|start|>assistant\n"


def give_logits(monkeypatch, engine, logits_after):
    """The model still runs. `logits_after(prompt, answer)` takes the bytes of each so far."""
    forward, texts = SerialRunner.forward, engine.vocabulary.token_bytes

    def scripted(model, given):
        rows = forward(model, given)
        for row, position in zip(rows, given.positions, strict=True):
            seen = b"".join(texts[token] for token in given.tokens[: position + 1])
            row[:] = logits_after(*seen.rsplit(OPENING, 1))
        return rows

    monkeypatch.setattr(SerialRunner, "forward", scripted)


def script(monkeypatch, engine, *answers, longest=99):
    """The model writes these, one for each turn, in tokens of up to `longest` bytes, and ends.

    Returns the prompts, in a list that grows as they come.
    """
    vocabulary, prompts = engine.vocabulary, []
    answers = [text.encode() if isinstance(text, str) else text for text in answers]

    def logits_after(prompt, written):
        if prompt not in prompts:
            prompts.append(prompt)
        rest = answers[min(prompt.count(OPENING), len(answers) - 1)][len(written) :]
        logits = np.zeros(272, np.float32)
        for token, data in enumerate(vocabulary.token_bytes):
            logits[token] = 10 + len(data) if len(data) <= longest and rest.startswith(data) else 0
        logits[list(vocabulary.end_tokens)] = 5
        return logits

    give_logits(monkeypatch, engine, logits_after)
    return prompts


class Trip:
    """A `cancel` that is set from its nth look on."""

    def __init__(self, looks):
        self.left = looks

    def is_set(self):
        self.left -= 1
        return self.left <= 0
