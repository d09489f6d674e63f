"""From the text of an answer back to its value, for each kind of grammar."""

from edge_automata.specs import Choice, JsonSchema, Spec, Template, Tools, pydantic_model_of
from edge_automata.template.syntax import outline_of
from edge_decode.readers.plain import OPTION, PATTERN, TEXT, JsonReader, Reader, UnreadableError
from edge_decode.readers.template import TemplateReader
from edge_decode.readers.tools import ToolsReader

__all__ = ["TEXT", "Reader", "ToolsReader", "UnreadableError", "reader_of"]


def reader_of(spec: Spec, gives_instances: bool = True) -> Reader:
    """The spec is settled: any tools in it name their format.

    Its Pydantic models check the values. Without `gives_instances`, those stay plain data.
    """
    match spec:
        case JsonSchema():
            return JsonReader(pydantic_model_of(spec), gives_instances)
        case Tools():
            return ToolsReader(spec)
        case Template():
            return TemplateReader(outline_of(spec), gives_instances)
        case Choice():
            return OPTION
    return PATTERN
