"""The JSON Schema of a Pydantic model, made as strict as the model's own validation.

Import this package only where Pydantic is in use.
"""

import inspect
from typing import Any

from pydantic import TypeAdapter

from edge_automata.errors import GrammarError
from edge_automata.pydantic_schema.generator import Generator

__all__ = ["schema_of", "schema_of_type"]

_SCHEMA_ERRORS = (TypeError, RuntimeError, NameError, OverflowError)
"""Pydantic's own errors derive from the first three. A bound past the last date overflows."""


def schema_of(model: Any) -> Any:
    try:
        parameters = inspect.signature(model.model_json_schema).parameters.values()
        if any(it.name == "schema_generator" or it.kind is it.VAR_KEYWORD for it in parameters):
            return model.model_json_schema(schema_generator=Generator)
        return model.model_json_schema()  # the class writes its schema itself
    except GrammarError as error:
        raise GrammarError(error.reason, model.__name__) from None
    except _SCHEMA_ERRORS as error:
        raise GrammarError(f"the model has no JSON Schema: {error}", model.__name__) from error


def schema_of_type(hint: Any) -> dict[str, Any]:
    """Of anything that Pydantic can validate, such as `datetime` or a dataclass."""
    try:
        return TypeAdapter(hint).json_schema(schema_generator=Generator)
    except _SCHEMA_ERRORS as error:
        cause = str(error).partition("\n")[0]
        raise GrammarError(
            f"the type {hint!r:.80} has no JSON form ({cause:.160}); use one that Pydantic can read"
        ) from error
