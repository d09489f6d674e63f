"""The JSON Schema of a Pydantic model."""

from typing import Any

from edge_automata.errors import GrammarError


def schema_of(model: Any) -> Any:
    try:
        return model.model_json_schema()
    except (TypeError, RuntimeError) as error:  # Pydantic's own errors derive from these
        raise GrammarError(f"the model has no JSON Schema: {error}", model.__name__) from error
