"""onnxruntime-genai with llguidance, in its own environment. Each line in is a request, greedy."""

import json
import sys
import time
from itertools import takewhile
from operator import eq
from typing import Any

import onnxruntime_genai as og

# json.dumps' spacing, which also leaves llguidance the most text to fast-forward.
SPACING = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
GUIDANCE = SPACING | {"lenient": True}  # passes over the unknown keywords that some tools have
SPARE_TOKENS = 256
"""Room for a longer request under the same schema, which can then keep the generator."""


def load(folder: str, threads: int) -> og.Model:
    config = og.Config(folder)
    options = {"session_options": {"intra_op_num_threads": threads}}
    config.overlay(json.dumps({"model": {"decoder": options}}))
    return og.Model(config)


class Answerer:
    """A generator is bound to one schema. Rewinding it keeps a prefix and restarts the grammar."""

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
        while written < max_tokens and not generator.is_done() and not is_whole(text):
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
        """Leaves the generator with as much of the prompt as it can keep, and says how much."""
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


def is_whole(text: str) -> bool:
    """Whether a JSON object has ended."""
    try:
        return text.endswith("}") and json.loads(text) is not None
    except ValueError:
        return False


def main() -> None:
    folder, threads = sys.argv[1:]
    answerer = Answerer(load(folder, int(threads)))
    for line in sys.stdin:
        print(json.dumps(answerer.answer(**json.loads(line))), flush=True)


if __name__ == "__main__":
    main()
