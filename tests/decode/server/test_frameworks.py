"""Agents of real frameworks on the real model, with only the base URL changed.

The frameworks are no dependencies of ours. `scripts/test-frameworks` installs them and runs this.
"""

import asyncio
from contextlib import closing
from functools import partial

import pytest
from pydantic import BaseModel

from tests.decode.server.servers import serve_on_thread

QUESTION, REVIEW = "What is the weather in Oslo?", "The soup was cold and the waiter rude."
require = partial(pytest.importorskip, reason="run scripts/test-frameworks, which installs it")


class Report(BaseModel):
    """The weather in a city."""

    city: str
    degrees: int


class Verdict(BaseModel):
    """Sentiment of a review."""

    positive: bool


OSLO = Report(city="Oslo", degrees=17)


@pytest.fixture(scope="module")
def server(bundle):
    with serve_on_thread(bundle) as running:
        yield running


@pytest.fixture(scope="module")
def wait():
    """Runs coroutines on one event loop, since a framework keeps its connections between runs."""
    with closing(asyncio.new_event_loop()) as loop:
        yield loop.run_until_complete


@pytest.fixture
def load(request, monkeypatch):
    """Imports a framework and points it at the server. Tracing is off, so it calls no other."""

    def load(name):
        monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
        monkeypatch.setenv("LANGSMITH_TRACING_V2", "false")
        module = require(name)
        monkeypatch.setenv("OPENAI_BASE_URL", request.getfixturevalue("server").url)
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        return module

    return load


@pytest.fixture
def get_weather():
    """The tool. Its `cities` are those that it was called with."""
    cities = []

    def get_weather(city: str) -> str:
        """Get the weather in a city."""
        cities.append(city)
        return f"It is 17 degrees in {city}."

    get_weather.cities = cities
    return get_weather


@pytest.mark.parametrize("stream", [False, True])
def test_the_openai_agents_sdk(load, wait, get_weather, stream):
    agents = load("agents")
    agent = agents.Agent("weather", tools=[agents.function_tool(get_weather)], output_type=Report)

    async def run():
        if not stream:
            return await agents.Runner.run(agent, QUESTION)
        result = agents.Runner.run_streamed(agent, QUESTION)
        async for _ in result.stream_events():
            pass
        return result

    assert (wait(run()).final_output, get_weather.cities) == (OSLO, ["Oslo"])


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("model", ["openai:any", "openai-chat:any"])
def test_pydantic_ai(load, wait, get_weather, model, stream):
    agent = load("pydantic_ai").Agent(model, tools=[get_weather], output_type=Report)

    async def run():
        if not stream:
            return (await agent.run(QUESTION)).output
        async with agent.run_stream(QUESTION) as result:
            return await result.get_output()

    assert (wait(run()), get_weather.cities) == (OSLO, ["Oslo"])


def test_pydantic_ai_with_a_choice_of_outputs(load, wait):
    agent = load("pydantic_ai").Agent("openai:any", output_type=[Report, Verdict], retries=0)
    assert isinstance(wait(agent.run("Who wrote about whales?")).output, Report | Verdict)


@pytest.mark.parametrize("responses", [False, True])
def test_a_langchain_agent(load, get_weather, responses):
    model = load("langchain_openai").ChatOpenAI(model="any", use_responses_api=responses)
    create_agent = load("langchain.agents").create_agent
    state = create_agent(model, [get_weather], response_format=Report).invoke(
        {"messages": QUESTION}
    )
    assert (state["structured_response"], get_weather.cities) == (OSLO, ["Oslo"])
    state = create_agent(model, response_format=Verdict).invoke({"messages": REVIEW})
    assert [message.type for message in state["messages"]] == ["human", "ai", "tool"]


@pytest.mark.parametrize("responses", [False, True])
def test_langchains_tools_and_structured_output(load, get_weather, responses):
    model = load("langchain_openai").ChatOpenAI(model="any", use_responses_api=responses)
    first, *rest = model.bind_tools([get_weather]).stream(QUESTION)
    [call] = sum(rest, first).tool_calls
    assert (call["name"], call["args"]) == ("get_weather", {"city": "Oslo"})
    for method in ("json_schema", "function_calling"):
        extractor = model.with_structured_output(Report, method=method)
        assert extractor.invoke("It is 17 degrees in Oslo.") == OSLO
        assert isinstance(
            model.with_structured_output(Verdict, method=method).invoke(REVIEW), Verdict
        )
