"""Requests drawn from the openai package's own parameter types, and from ours, then damaged."""

from collections import Counter
from random import Random

import pytest
from openai.types import Completion, completion_create_params
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.chat import completion_create_params as chat_params
from openai.types.responses import Response, response_create_params
from pydantic import TypeAdapter

from tests.automata.frontends.json_schema.generated import random_schema
from tests.decode.server.servers import CHAT, RESPONSES, TEXT, chat

ROUNDS = 200
SCALARS = {
    "string": ["", "a", "f", "é\n", "<|end|>", "\0", "[a-", "a|b", 'root ::= "a"', "{}", "7"],
    "integer": [0, 1, 1, 2, 3, -1, -7, 10**30, 10**400],
    "number": [0, 0.5, 1, 2, -2, 1e-300, 1e308, 10**400],
    "boolean": [True, False],
    "null": [None],
}
JUNK = [*(value for values in SCALARS.values() for value in values), [], [[]], [None], {}, {"": {}}]
STRING, OBJECT = {"type": "string"}, {"type": "object"}
STRINGS = {"type": "array", "items": STRING}
OURS = {
    "json_schema": OBJECT,
    "grammar": STRING,
    "grammar_name": STRING,
    "lists": {"type": "object", "additionalProperties": STRINGS},
    "structured_outputs": {"properties": {"json": OBJECT, "regex": STRING, "choice": STRINGS}},
    "guided_json": OBJECT,
    "guided_choice": STRINGS,
    "n_predict": {"type": "integer"},
    "repeat_penalty": {"type": "number"},
    "stream": {"type": "boolean"},
    "top_k": {"type": "integer"},
    "min_p": {"type": "number"},
    "repetition_penalty": {"type": "number"},
}


def draw_value(rng, schema, definitions):
    def draw(part):
        return draw_value(rng, part, definitions)

    if rng.random() < 0.04:
        return rng.choice(JUNK)
    if "$ref" in schema:
        return draw(definitions[schema["$ref"].rpartition("/")[2]])
    if "anyOf" in schema:
        return draw(rng.choice(schema["anyOf"]))
    if "const" in schema or "enum" in schema:
        return rng.choice(schema.get("enum") or [schema["const"]])
    if "properties" in schema:
        required = schema.get("required", ())
        parts = schema["properties"].items()
        return {name: draw(part) for name, part in parts if name in required or rng.random() < 0.5}
    if isinstance(values := schema.get("additionalProperties"), dict):
        return {rng.choice(SCALARS["string"]): draw(values)}
    if schema.get("type") == "array":
        return [draw(schema["items"]) for _ in range(rng.randint(0, 2))]
    return (
        rng.choice(SCALARS[schema["type"]]) if schema.get("type") in SCALARS else random_schema(rng)
    )


@pytest.mark.parametrize(
    ("path", "params", "base", "reply"),
    [
        (CHAT, chat_params.CompletionCreateParamsBase, chat(), ChatCompletion),
        (TEXT, completion_create_params.CompletionCreateParamsBase, {"prompt": "Hi"}, Completion),
        (RESPONSES, response_create_params.ResponseCreateParamsBase, {"input": "Hi"}, Response),
    ],
    ids=["chat", "text", "responses"],
)
def test_every_request_gets_an_answer_or_a_400(tiny, path, params, base, reply):
    schema = TypeAdapter(params).json_schema()
    fields, rng, statuses = schema["properties"] | OURS, Random(7), Counter()
    for _ in range(ROUNDS):
        names = rng.sample(sorted(fields), rng.randint(1, 3))
        request = base | {"max_tokens": 6, "seed": 1}
        request |= {name: draw_value(rng, fields[name], schema["$defs"]) for name in names}
        answer = tiny.ask(path, request)
        statuses[answer.status] += 1
        if answer.status != 200:
            assert answer.error[0] == 400, request
        elif path == RESPONSES:
            body = answer.chunks[-1]["response"] if request.get("stream") else answer.json
            # It repeats some parameters as they came, so those are only as valid as the request's.
            reply.model_validate(body | {"tools": [], "metadata": {}, "text": None}, strict=True)
        elif request.get("stream"):
            # OpenAI's own chunks of a completion break its type, by a finish_reason of null.
            for chunk in answer.chunks if path == CHAT else answer.chunks[-1:]:
                (ChatCompletionChunk if path == CHAT else reply).model_validate(chunk, strict=True)
        else:
            reply.model_validate_json(answer.text, strict=True)
    assert min(statuses[200], statuses[400]) > ROUNDS / 5
