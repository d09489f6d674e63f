"""OpenVINO GenAI in a worker process. The arguments are `MODEL THREADS`.

It decodes greedily: under a JSON schema, with XGrammar, or free text. It uses paged attention,
which alone has a prefix cache. Prompt lookup is left off, since it made every answer slower.
Other groups for dynamic quantization, a KV cache in fp32 and the model cache gained nothing.
"""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import openvino as ov
import openvino_genai as genai

from contenders.worker import serve

BATCH_TOKENS = 2048
"""More than any prompt has, so that a prefill takes one pass."""


def load(folder: str, threads: int) -> genai.LLMPipeline:
    scheduler = genai.SchedulerConfig()
    scheduler.enable_prefix_caching, scheduler.max_num_batched_tokens = True, BATCH_TOKENS
    return genai.LLMPipeline(
        folder, "CPU", scheduler_config=scheduler, INFERENCE_NUM_THREADS=threads
    )


def answer(
    pipeline: genai.LLMPipeline, prompt: list[int], schema: dict[str, Any], max_tokens: int
) -> dict[str, Any]:
    start = time.perf_counter()
    config = genai.GenerationConfig(max_new_tokens=max_tokens)
    config.structured_output_config = genai.StructuredOutputConfig(json_schema=json.dumps(schema))
    (tokens,) = pipeline.generate(ov.Tensor(np.array([prompt], np.int64)), config).tokens
    seconds, tokenizer = time.perf_counter() - start, pipeline.get_tokenizer()
    return {
        "text": tokenizer.decode(tokens),
        "seconds": seconds,
        "tokens": len(tokens) - (tokens[-1] == tokenizer.get_eos_token_id()),
        "passes": len(tokens),
        "cached_tokens": 0,  # it does not report them
    }


def continue_text(pipeline: genai.LLMPipeline, prompt: list[int], steps: int) -> list[float]:
    """Returns the seconds of the prefill, and of the decode steps after it, by its own clock."""
    config = genai.GenerationConfig(max_new_tokens=steps + 1, ignore_eos=True)
    metrics = pipeline.generate(ov.Tensor(np.array([prompt], np.int64)), config).perf_metrics
    return [metrics.get_ttft().mean / 1000, steps * metrics.get_tpot().mean / 1000]


def set_up(folder: str, threads: str) -> Callable[..., object]:
    pipeline = load(folder, int(threads))
    return lambda **it: (answer if "schema" in it else continue_text)(pipeline, **it)


if __name__ == "__main__":
    serve(partial(set_up, *sys.argv[1:]))
