"""Gets a plain JSON Schema from a Pydantic model, or from a schema as clients send it."""

from typing import Any

from edge_automata.errors import GrammarError

_WRAPPER_KEYS = {"name": str, "description": str, "strict": bool}
"""The keys that a wrapper may have beside "schema", and their types. Any of them may be null."""
_SCHEMA_MAPS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_SUBSCHEMAS = (
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "propertyNames"),
    *("additionalProperties", "unevaluatedProperties", "allOf", "anyOf", "oneOf", "not"),
    *("if", "then", "else"),
)
_IN_PLACE_OF_TYPE = ("anyOf", "oneOf", "allOf", "$ref", "enum", "const", "properties", "items")


def is_pydantic_model(value: object) -> bool:
    """Checks for Pydantic's method, so that Pydantic need not be installed."""
    return isinstance(value, type) and hasattr(value, "model_json_schema")


def to_json_schema(value: Any) -> Any:
    """Converts a Pydantic model, or a schema that may be wrapped, to a dict or a boolean."""
    if is_pydantic_model(value):
        from edge_automata.frontends.pydantic_schema import convert_model

        value = convert_model(value)
    schema = unwrap_schema(value)
    if not isinstance(schema, dict | bool):
        raise GrammarError(
            f"a JSON Schema is a dict, a boolean or a Pydantic model, not {type(schema).__name__}"
        )
    return schema


def unwrap_schema(value: Any) -> Any:
    """Returns the schema in a `response_format` or a part of one. Other values are unchanged.

    A wrapper, read as a schema, would constrain nothing, so this never changes a real schema.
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
    return (
        _add_description(inner["schema"], inner.get("description")) if _is_wrapper(inner) else value
    )


def drop_unset_keywords(schema: Any) -> Any:
    """Returns a copy without the `null` and `"type": ""` that Go writes for what is not set.

    The `[]` that PHP writes for an empty map becomes `{}`.
    """
    if isinstance(schema, list):
        return list(map(drop_unset_keywords, schema))
    if not isinstance(schema, dict):
        return schema
    kept = {key: value for key, value in schema.items() if not _is_unset(key, schema)}
    for key, value in kept.items():
        if key in _SCHEMA_MAPS and (isinstance(value, dict) or value == []):
            kept[key] = {name: drop_unset_keywords(value[name]) for name in value}
        elif key in _SUBSCHEMAS:
            kept[key] = drop_unset_keywords(value)
    return kept


def _is_unset(key: str, schema: dict[str, Any]) -> bool:
    """A null that may be a mistake stays, so that it is reported and allows no further value.

    `{"type": null}` alone may mean the type "null", and YAML reads `{maxLength:9}` as a null key.
    """
    if key == "type" and schema[key] is None:
        return any(other in schema for other in _IN_PLACE_OF_TYPE)
    if key == "type":
        return bool(schema[key] == "")
    return schema[key] is None and key not in ("const", "default") and not {":", "="} & set(key)


def _is_wrapper(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and isinstance(value.get("schema"), dict | bool)
        and all(
            key == "schema"
            or (key in _WRAPPER_KEYS and isinstance(part, _WRAPPER_KEYS[key] | None))
            for key, part in value.items()
        )
    )


def _add_description(schema: Any, description: str | None) -> Any:
    """Moves a wrapper's description into the schema, because the model is shown only the schema."""
    if not description or schema is False:
        return schema
    schema = {} if schema is True else schema
    existing = schema.get("description", description)
    if not isinstance(existing, str):
        return schema
    return {
        **schema,
        "description": existing if existing == description else f"{description}\n{existing}",
    }
