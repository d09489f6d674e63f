import json

import pytest

from tests.decode.server.running import chat

PATH = "/v1/chat/completions"
PARAMETERS = {
    "json_schema": lambda schema: schema,
    "guided_json": json.dumps,
    "response_format": lambda schema: {"type": "json_schema", "json_schema": {"schema": schema}},
    "tools": lambda schema: [{"type": "function", "function": {"name": "f", "parameters": schema}}],
}


@pytest.mark.parametrize("parameter", PARAMETERS)
@pytest.mark.parametrize(
    ("schema", "words"),
    [({"city": {"type": "string"}}, "a bare map"), ({"requried": ["a"]}, "#/requried")],
)
def test_a_mistaken_schema_is_a_bad_request(tiny, parameter, schema, words):
    answer = tiny.ask(PATH, chat(**{parameter: PARAMETERS[parameter](schema)}))
    assert (answer.status, answer.json["error"]["param"]) == (400, parameter)
    assert words in answer.json["error"]["message"]


def test_a_wrapped_schema_is_enforced(tiny):
    wrapped = {"name": "one", "strict": True, "schema": {"const": "a"}}
    assert tiny.ask(PATH, chat(json_schema=wrapped)).content == '"a"'
