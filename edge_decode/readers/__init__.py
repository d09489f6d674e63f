"""From the text of an answer back to its value, for each kind of grammar."""

from edge_automata.specs import JsonSchema, Spec, pydantic_model_of
from edge_decode.readers.plain import TEXT, JsonReader, Reader, UnreadableError

__all__ = ["TEXT", "Reader", "UnreadableError", "reader_of"]


def reader_of(spec: Spec) -> Reader:
    return JsonReader(pydantic_model_of(spec)) if isinstance(spec, JsonSchema) else TEXT
