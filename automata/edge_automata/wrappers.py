"""A JSON Schema taken out of the objects that OpenAI's API wraps it in."""

from typing import Any

_LABELS = {"name": str, "description": str, "strict": bool}
"""What may stand beside "schema". Any of them may be null."""


def unwrapped(value: Any) -> Any:
    """The schema in a `response_format`, or in a part of one. Anything else comes back as it is.

    No wrapper is a schema that constrains something, so no real schema is changed.
    """
    inner = value
    if isinstance(inner, dict) and inner.keys() == {"response_format"}:
        inner = inner["response_format"]
    if not isinstance(inner, dict):
        return value
    if inner.get("type") in ("json_schema", "json_object"):
        if inner == {"type": "json_object"}:
            return {"type": "object"}
        inner = {key: part for key, part in inner.items() if key != "type"}
    elif inner.keys() == {"schema"}:  # it could as well be one property, named "schema"
        return value
    if inner.keys() == {"json_schema"}:
        inner = inner["json_schema"]
    return _described(inner["schema"], inner.get("description")) if _is_wrapper(inner) else value


def _is_wrapper(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and isinstance(value.get("schema"), dict | bool)
        and all(
            key == "schema" or (key in _LABELS and isinstance(part, _LABELS[key] | None))
            for key, part in value.items()
        )
    )


def _described(schema: Any, description: str | None) -> Any:
    """The wrapper's description is meant for the model, which is shown the schema alone."""
    if not description or schema is False:
        return schema
    schema = {} if schema is True else schema
    own = schema.get("description", description)
    if not isinstance(own, str):
        return schema
    return {**schema, "description": own if own == description else f"{description}\n{own}"}
