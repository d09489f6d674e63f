"""Converts Pydantic models and types to JSON Schemas that are as strict as their own validation.

`generator` walks Pydantic's core schema, and `scalars` converts each scalar type, with regular
expressions from `patterns` and `bounds`. Pydantic is optional, so import this package lazily.
"""

import inspect
from typing import Any

from pydantic import TypeAdapter

from edge_automata.errors import GrammarError
from edge_automata.frontends.pydantic_schema.generator import StrictSchemaGenerator

__all__ = ["convert_model", "convert_type"]

_SCHEMA_ERRORS = (TypeError, RuntimeError, NameError, OverflowError)
"""Pydantic's own errors derive from the first three. A bound past the last date overflows."""


def convert_model(model: Any) -> Any:
    """Returns the JSON Schema of a Pydantic model class."""
    try:
        parameters = inspect.signature(model.model_json_schema).parameters.values()
        if any(it.name == "schema_generator" or it.kind is it.VAR_KEYWORD for it in parameters):
            return model.model_json_schema(schema_generator=StrictSchemaGenerator)
        return model.model_json_schema()  # the class overrides the method
    except GrammarError as error:
        raise GrammarError(error.reason, model.__name__) from None
    except _SCHEMA_ERRORS as error:
        raise GrammarError(f"the model has no JSON Schema: {error}", model.__name__) from error


def convert_type(hint: Any) -> dict[str, Any]:
    """Returns the JSON Schema of any type that Pydantic validates, such as a dataclass."""
    try:
        return TypeAdapter(hint).json_schema(schema_generator=StrictSchemaGenerator)
    except _SCHEMA_ERRORS as error:
        cause = str(error).partition("\n")[0]
        raise GrammarError(
            f"the type {hint!r:.80} has no JSON form ({cause:.160}); use one that Pydantic can read"
        ) from error
