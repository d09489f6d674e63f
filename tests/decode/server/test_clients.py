"""The real command and the real model, driven by the clients that people use."""

import json
import re
import shutil
import subprocess
from pathlib import Path
from typing import Literal

import instructor
import openai
import pytest
from openai.types import Completion
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from pydantic import BaseModel

from tests.decode.server.servers import chat, serve_in_subprocess

KEY = "a-key-for-the-tests"
MANUAL = Path(__file__).parents[3] / "docs" / "how-to" / "serve.md"
BODIES = Path(__file__).parents[4] / "shared" / "data" / "client_requests.jsonl"
ADA = "Ada is 36 years old."


class Person(BaseModel):
    name: str
    age: int


class Weather(BaseModel):
    """Get the weather in a city."""

    city: Literal["Oslo", "Lima"]


class Reading(BaseModel):
    degrees: int


TOOLS = [openai.pydantic_function_tool(Weather, name="get_weather")]


@pytest.fixture(scope="module")
def server(bundle, tmp_path_factory):
    with serve_in_subprocess(bundle, tmp_path_factory.mktemp("server") / "log", key=KEY) as running:
        yield running


@pytest.fixture(scope="module")
def client(server):
    with openai.OpenAI(base_url=server.url, api_key=KEY, max_retries=0) as made:
        yield made


def create(client, text, **options):
    """Validates the raw body against the client's types, which the client itself does not do."""
    raw = client.chat.completions.with_raw_response.create(**chat(text, temperature=0, **options))
    return ChatCompletion.model_validate_json(raw.content, strict=True)


def test_an_answer_and_then_its_prefix_from_the_cache(client):
    first, second = (create(client, "What is the capital of France?") for _ in range(2))
    assert "Paris" in first.choices[0].message.content
    assert first.choices[0].finish_reason == "stop"
    assert first.choices == second.choices
    assert second.usage.prompt_tokens_details.cached_tokens >= second.usage.prompt_tokens - 1


def test_models(client, bundle):
    (model,) = client.models.list().data
    assert client.models.retrieve(model.id) == model
    assert model.id == json.loads((bundle / "manifest.json").read_bytes())["model"]


def test_parse(client):
    reply = client.chat.completions.parse(**chat(ADA, temperature=0, response_format=Person))
    assert reply.choices[0].message.parsed == Person(name="Ada", age=36)


def test_the_client_takes_an_unclosed_answer_as_cut(client):
    class Story(BaseModel):
        story: str

    with pytest.raises(openai.LengthFinishReasonError) as caught:
        client.chat.completions.parse(
            **chat("Tell a long story.", temperature=0, response_format=Story, max_tokens=8)
        )
    text = caught.value.completion.choices[0].message.content
    assert text.startswith('{"story": "')
    assert not text.endswith("}")


def test_a_stream_adds_up_to_the_answer(client):
    options = {"max_completion_tokens": 8, "logprobs": True, "top_logprobs": 2}
    whole = create(client, "Describe the sea.", **options)
    streaming = {"stream": True, "stream_options": {"include_usage": True}}
    stream = client.chat.completions.create(
        **chat("Describe the sea.", temperature=0, **options, **streaming)
    )
    *chunks, last = [ChatCompletionChunk.model_validate(chunk.to_dict()) for chunk in stream]
    steps, choice = [chunk.choices[0] for chunk in chunks], whole.choices[0]
    assert "".join(step.delta.content for step in steps) == choice.message.content
    assert [step.finish_reason for step in steps] == [None] * (len(steps) - 1) + ["length"]
    assert (last.choices, last.usage.total_tokens) == ([], whole.usage.total_tokens)
    scores = [score for step in steps for score in step.logprobs.content]
    assert "".join(score.token for score in scores) == choice.message.content
    expected = [score.logprob for score in choice.logprobs.content]
    assert [score.logprob for score in scores] == pytest.approx(expected, abs=0.1)
    assert all(score.top_logprobs[0].logprob == score.logprob for score in scores[:1])


def test_a_streamed_call_and_its_result(client):
    request = chat("What is the weather in Oslo?", temperature=0, tools=TOOLS, max_tokens=40)
    once = {"tool_choice": "required", "parallel_tool_calls": False}
    with client.chat.completions.stream(**request, **once) as stream:
        (choice,) = stream.get_final_completion().choices
    (call,) = choice.message.tool_calls
    assert (choice.finish_reason, call.function.name) == ("tool_calls", "get_weather")
    assert call.function.parsed_arguments == Weather(city="Oslo")
    request["messages"] += [
        choice.message,
        {"role": "tool", "tool_call_id": call.id, "content": "It is 17 degrees in Oslo."},
    ]
    after = client.chat.completions.parse(**request, tool_choice="none", response_format=Reading)
    assert after.choices[0].message.parsed == Reading(degrees=17)


@pytest.mark.parametrize("mode", ["TOOLS", "JSON"])
def test_instructor(client, mode):
    patched = instructor.from_openai(client, mode=instructor.Mode[mode])
    messages = [  # without an example, a model this small copies the schema
        {"role": "user", "content": "Tom is 52 years old."},
        {"role": "assistant", "content": '{"name": "Tom", "age": 52}'},
        {"role": "user", "content": ADA},
    ]
    person = patched.create(
        model="any", messages=messages, response_model=Person, temperature=0, max_retries=0
    )
    assert (person.name, person.age) == ("Ada", 36)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # the client's, of this whole route
def test_a_completion_continues_its_prompt(client):
    raw = client.completions.with_raw_response.create(
        model="any", prompt=["1, 2, 3,", "a, b, c,"], temperature=0, stop=",", logprobs=1
    )
    reply = Completion.model_validate_json(raw.content, strict=True)
    assert [choice.text for choice in reply.choices] == [" 4", " d"]
    assert reply.choices[1].logprobs.text_offset == [len("a, b, c,")]


def test_the_bodies_that_other_clients_send(client):
    if not BODIES.is_file():
        pytest.skip(f"{BODIES} is absent")
    for line in map(json.loads, BODIES.read_text("utf-8").splitlines()):
        body = line["body"]
        limit = {} if "tool_choice" in body else {"max_tokens": 4}
        [choice] = client.post(
            "/chat/completions", body=body | limit, cast_to=ChatCompletion
        ).choices
        assert choice.message.refusal is None, line["id"]
        assert choice.message.tool_calls or "tool_choice" not in body, line["id"]


def test_a_final_message_is_continued(client):
    request = chat("Count to five.", temperature=0, max_tokens=3)
    request["messages"].append({"role": "assistant", "content": "One, two,"})
    reply = client.chat.completions.create(**request, extra_body={"continue_final_message": True})
    assert reply.choices[0].message.content.startswith(" three,")


def test_errors_become_the_clients_own(client):
    with pytest.raises(openai.AuthenticationError):
        client.with_options(api_key="another").models.list()
    with pytest.raises(openai.BadRequestError) as caught:
        create(client, "word " * 5000)
    assert (caught.value.code, caught.value.param) == ("context_length_exceeded", "messages")


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_curl_as_the_manual_shows(server):
    command, shown = re.search(
        r"```sh\n(curl .*?)```.*?`(\{.*?\})`", MANUAL.read_text(), re.DOTALL
    ).groups()
    script = f"EDGE_DECODE_API_KEY={KEY}\n{command.replace(':8000', f':{server.port}')}"
    printed = subprocess.run(["sh", "-c", script], capture_output=True, check=True).stdout
    content = ChatCompletion.model_validate_json(printed).choices[0].message.content
    assert json.loads(content) == json.loads(shown)
