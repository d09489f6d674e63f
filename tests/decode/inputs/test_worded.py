from pydantic import BaseModel, HttpUrl

from edge_automata import JsonSchema
from edge_decode.inputs.describe import simplify_schema


def test_a_long_pattern_is_shown_as_its_summary():
    class Page(BaseModel):
        link: HttpUrl

    shown = simplify_schema(JsonSchema(Page).schema)["properties"]["link"]
    assert shown["format"] == "uri (http or https)"
    assert not shown.keys() & {"pattern", "$comment"}
