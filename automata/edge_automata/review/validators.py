"""The validators of a Pydantic model, which are Python code that no stored grammar can hold."""

import sys
from collections.abc import Iterator
from typing import Any

from edge_automata.errors import GrammarError
from edge_automata.specs import Spec, pydantic_models_of


def lost_validators(spec: Spec) -> Iterator[GrammarError]:
    """A warning for each model that has validators of the user's own, in its fields' models too."""
    for model in filter(None, pydantic_models_of(spec)):
        if names := sorted(set(_names(model.__pydantic_core_schema__))):
            yield GrammarError(
                f"a stored grammar cannot run this model's validators ({', '.join(names)}). To run "
                "them, give the class itself as the grammar, or check each answer with "
                f"{model.__name__}.model_validate_json"
            )


def _names(part: Any) -> Iterator[str]:
    """In a core schema, a validator is {"type": "no-info" or "with-info", "function": ...}."""
    if isinstance(part, dict):
        if part.get("type") in ("no-info", "with-info") and callable(part.get("function")):
            function = getattr(part["function"], "func", part["function"])  # of a partial
            package = (getattr(function, "__module__", None) or "").partition(".")[0]
            if not package.startswith("pydantic") and package not in sys.stdlib_module_names:
                yield getattr(function, "__name__", type(function).__name__)
        part = list(part.values())
    if isinstance(part, list | tuple):
        for each in part:
            yield from _names(each)
