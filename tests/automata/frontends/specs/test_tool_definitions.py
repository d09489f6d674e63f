"""Tools as MCP, Anthropic and Go write them equal the same tools as OpenAI writes them."""

import json

import pytest
from pydantic import BaseModel, Field

from edge_automata import GrammarError, Tools, compile_grammar
from edge_automata.sources import read_source
from tests.automata.frontends.json_schema.harness import byte_vocabulary

SCHEMA = {"type": "object", "properties": {"title": {"type": "string"}}, "required": ["title"]}
NAMED = {"name": "read_note", "description": "Read a note."}
OPENAI = [{"type": "function", "function": NAMED | {"parameters": SCHEMA}}]
MCP = NAMED | {"inputSchema": SCHEMA, "title": "Read", "annotations": {"readOnlyHint": True}}
ANTHROPIC = NAMED | {"input_schema": SCHEMA, "cache_control": {"type": "ephemeral"}}


@pytest.mark.parametrize(
    "tools",
    [
        [MCP | {"outputSchema": {"type": "object"}, "_meta": {}}],
        [{"name": "read_note", "title": "Read a note.", "inputSchema": SCHEMA}],
        [ANTHROPIC],
        [ANTHROPIC | {"type": "custom"}],
        {"tools": [MCP]},
        {"tools": [MCP], "nextCursor": None},
        {"jsonrpc": "2.0", "id": 1, "result": {"tools": [MCP], "nextCursor": "2"}},
    ],
)
def test_other_formats_in_python_and_in_files(tools, tmp_path):
    (path := tmp_path / "notes.tools.json").write_text(json.dumps(tools))
    assert Tools(tools) == read_source(path).spec == Tools(OPENAI)


def test_objects_like_those_of_the_mcp_library():
    class Tool(BaseModel):
        name: str
        description: str
        input_schema: dict = Field(alias="inputSchema")
        icons: list | None = None

    class ListToolsResult(BaseModel):
        tools: list[Tool]

    result = ListToolsResult(tools=[MCP])
    assert Tools(result) == Tools(result.tools) == Tools(OPENAI)


@pytest.mark.parametrize(
    ("choice", "same"),
    [({"type": "any"}, "required"), ({"type": "tool", "name": "read_note"}, "read_note")],
)
def test_the_tool_choice_of_anthropic(choice, same):
    assert Tools([ANTHROPIC], choice) == Tools(OPENAI, same)


NULLS = {"properties": None, "required": None}


@pytest.mark.parametrize(
    ("given", "same"),
    [
        (NULLS, {}),
        ({"required": None}, {}),
        (NULLS | {"type": None}, {}),
        ({"type": "", "$defs": None, "properties": []}, {}),
        (
            {"properties": {"a": {"type": None, "enum": [1], "items": None}}},
            {"properties": {"a": {"enum": [1]}}},
        ),
        (
            {"properties": {"required": {"items": {"const": NULLS} | NULLS}}, "required": None},
            {"properties": {"required": {"items": {"const": NULLS}}}},
        ),
    ],
)
def test_the_nulls_of_go(given, same):
    assert Tools([NAMED | {"parameters": given}]) == Tools([NAMED | {"parameters": same}])


@pytest.mark.parametrize("schema", [{"type": None}, {"type": "string", "maxLength:9": None}])
def test_a_null_that_may_be_a_mistake_is_reported(schema):
    tools = Tools([NAMED | {"parameters": {"properties": {"a": schema}}}])
    with pytest.raises(GrammarError, match="#/properties/a"):
        compile_grammar(tools, byte_vocabulary())


@pytest.mark.parametrize(
    ("tools", "cause"),
    [
        ([MCP | ANTHROPIC], "both inputSchema and input_schema"),
        ([NAMED | {"inputschema": SCHEMA}], "'inputschema' is unknown"),
        ([NAMED | {"type": "custom"}], "only 'function'"),
        ({"tools": [MCP], "tool_choice": "auto"}, "tools are a list"),
        ({"jsonrpc": "2.0", "error": {"code": -32601}}, "tools are a list"),
    ],
)
def test_refusals(tools, cause):
    with pytest.raises(GrammarError, match=cause):
        Tools(tools)
