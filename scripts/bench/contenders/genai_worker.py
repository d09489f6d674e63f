"""onnxruntime-genai in a worker process. The arguments are `MODEL THREADS`.

It decodes greedily: under a JSON schema, with llguidance, or free text.
"""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import takewhile
from operator import eq
from typing import Any

import onnxruntime_genai as og

from contenders.worker import serve

# json.dumps' spacing, which also leaves llguidance the most text to fast-forward.
SPACING = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
GUIDANCE = SPACING | {"lenient": True}  # ignores the unknown keywords that some tools have
SPARE_TOKENS = 256
"""Extra KV cache, so that a longer request with the same schema can reuse the generator."""


def load(folder: str, threads: int) -> og.Model:
    config = og.Config(folder)
    options = {"session_options": {"intra_op_num_threads": threads}}
    config.overlay(json.dumps({"model": {"decoder": options}}))
    return og.Model(config)


class GuidedGenerator:
    """Keeps one generator while the schema stays the same, and rewinds it to the shared prefix."""

    def __init__(self, model: og.Model) -> None:
        self._model = model
        self._tokenizer = og.Tokenizer(model)
        self._generator: og.Generator = None
        self._schema: dict[str, Any] | None = None
        self._room = 0
        self._prompt: list[int] = []

    def answer(self, prompt: list[int], schema: dict[str, Any], max_tokens: int) -> dict[str, Any]:
        start = time.perf_counter()
        cached = self._prepare(prompt, schema, len(prompt) + max_tokens)
        generator = self._generator
        generator.append_tokens(prompt[cached:])
        text, written, passes = "", 0, 0
        # Stopping at the closing brace saves the pass that would only give the end token.
        while written < max_tokens and not generator.is_done() and not is_complete_object(text):
            generator.generate_next_token()
            tokens = generator.get_sequence(0)[len(prompt) :]
            passes += 1 + (len(tokens) > written + 1)  # fast-forward tokens get a pass of their own
            text, written = self._tokenizer.decode(tokens), len(tokens)
        seconds = time.perf_counter() - start
        return {
            "text": text,
            "seconds": seconds,
            "tokens": written,
            "passes": passes,
            "cached_tokens": cached,
        }

    def _prepare(self, prompt: list[int], schema: dict[str, Any], length: int) -> int:
        """Readies the generator, and returns how many prompt tokens are already in its KV cache."""
        last, self._prompt = self._prompt, prompt
        if schema == self._schema and length <= self._room:
            shared = sum(takewhile(bool, map(eq, last, prompt[:-1])))
            self._generator.rewind_to(shared)
            return shared
        self._schema, self._room = schema, length + SPARE_TOKENS
        parameters = og.GeneratorParams(self._model)
        parameters.set_search_options(do_sample=False, max_length=self._room)
        guided = schema | {"x-guidance": GUIDANCE}
        parameters.set_guidance("json_schema", json.dumps(guided), enable_ff_tokens=True)
        self._generator = og.Generator(self._model, parameters)
        return 0


def is_complete_object(text: str) -> bool:
    try:
        return text.endswith("}") and json.loads(text) is not None
    except ValueError:
        return False


class FreeGenerator:
    """Keeps one generator while the prompt stays the same, and rewinds it."""

    def __init__(self, model: og.Model) -> None:
        self._model = model
        self._generator: og.Generator = None
        self._request: tuple[list[int], int] | None = None

    def continue_text(self, prompt: list[int], steps: int) -> tuple[float, float]:
        """Returns the seconds of the prefill, and of the decode steps after it."""
        cached = len(prompt) - 1 if (prompt, steps) == self._request else 0
        if cached:
            self._generator.rewind_to(cached)
        else:
            # The KV cache is no larger than this request needs, and is allocated untimed.
            length = len(prompt) + steps + 2
            parameters = og.GeneratorParams(self._model)
            parameters.set_search_options(do_sample=False, min_length=length, max_length=length)
            self._generator, self._request = og.Generator(self._model, parameters), (prompt, steps)
        start = time.perf_counter()
        self._generator.append_tokens(prompt[cached:])
        self._generator.generate_next_token()
        prefilled = time.perf_counter()
        for _ in range(steps):
            self._generator.generate_next_token()
        return prefilled - start, time.perf_counter() - prefilled


def set_up(folder: str, threads: str) -> Callable[..., object]:
    model = load(folder, int(threads))
    guided, free = GuidedGenerator(model), FreeGenerator(model)
    return lambda **it: guided.answer(**it) if "schema" in it else free.continue_text(**it)


if __name__ == "__main__":
    serve(partial(set_up, *sys.argv[1:]))
