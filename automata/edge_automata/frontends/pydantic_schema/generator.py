"""Pydantic's JSON Schema generator, corrected wherever its schema and its validation disagree."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any

from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import SchemaValidator

from edge_automata.errors import GrammarError
from edge_automata.frontends.pydantic_schema import patterns, scalars
from edge_automata.frontends.pydantic_schema.scalars import CoreSchema, Schema, make_pattern_schema

_NUMERIC_CONSTRAINTS = {"gt", "ge", "lt", "le", "multiple_of", "max_digits", "decimal_places"}
_ORDERED_TYPES = {"int", "float", "decimal", "date", "time", "datetime", "timedelta"}
_HASHABLE = ["string", "number", "boolean", "null"]
_EMAILS = {"email": patterns.EMAIL, "name-email": patterns.NAME_EMAIL}
_MAX_EMAIL_LENGTH = 190
"""The limit is 254 bytes, and each of the 64 characters before the @ may take two bytes."""
_BASE64_ALTCHARS = {"base64": "+/", "base64url": "-_"}


class StrictSchemaGenerator(GenerateJsonSchema):
    """Pydantic calls the method `KIND_schema` for each node of a core schema."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._core_definitions: dict[str, CoreSchema] = {}
        self._core_config: CoreSchema = {}

    def generate_inner(self, schema: Any) -> Schema:
        outer = self._core_config
        self._core_config = schema.get("config", outer)
        try:
            return _replace_format(
                super().generate_inner(self._push_constraints_down(schema)), schema
            )
        finally:
            self._core_config = outer

    def definitions_schema(self, schema: Any) -> Schema:
        self._core_definitions |= {each["ref"]: each for each in schema["definitions"]}
        for definition in schema["definitions"]:
            if definition["type"] == "enum":  # first, since keys and sets look into them
                self.generate_inner(definition)
        return super().definitions_schema(schema)

    def str_schema(self, schema: Any) -> Schema:
        return scalars.convert_str(schema, self._core_config)

    def bytes_schema(self, schema: Any) -> Schema:
        return scalars.convert_bytes(schema, self._core_config)

    def date_schema(self, schema: Any) -> Schema:
        return scalars.convert_datetime(schema)

    time_schema = datetime_schema = date_schema

    def timedelta_schema(self, schema: Any) -> Schema:
        return scalars.convert_timedelta(schema)

    def decimal_schema(self, schema: Any) -> Schema:
        return scalars.convert_decimal(schema)

    def url_schema(self, schema: Any) -> Schema:
        return scalars.convert_url(schema)

    multi_host_url_schema = url_schema

    def uuid_schema(self, schema: Any) -> Schema:
        return {"type": "string", "format": f"uuid{schema.get('version', '')}"}

    def complex_schema(self, schema: Any) -> Schema:
        return make_pattern_schema(patterns.COMPLEX, "complex number, as in 1+2j")

    def fraction_schema(self, schema: Any) -> Schema:
        return scalars.convert_fraction(schema)

    def json_schema(self, schema: Any) -> Schema:
        content = self.generate_inner(schema.get("schema") or {"type": "any"})
        text = make_pattern_schema(patterns.build_json_text(content, self._resolve_ref), "json")
        return text | {"contentSchema": content}

    def chain_schema(self, schema: Any) -> Schema:
        """Adds the patterns that are checked after a validator, which Pydantic's schema omits."""
        result = super().chain_schema(schema)
        later = [self._unwrap(step) for step in schema["steps"][1:]]
        texts = [self.str_schema(step) for step in later if "pattern" in step]
        return {"allOf": [result, *texts]} if texts and result.get("type") == "string" else result

    def union_schema(self, schema: Any) -> Schema:
        if schema.get("custom_error_type") != "byte_size":
            return super().union_schema(schema)
        size = make_pattern_schema(patterns.BYTE_SIZE, "size, as in 10 MB")
        return {"anyOf": [{"type": "integer", "minimum": 0}, size]}

    def tagged_union_schema(self, schema: Any) -> Schema:
        """Makes the discriminator required, since Pydantic reads it before it fills in defaults."""
        discriminator = schema["discriminator"]
        members: list[Schema] = []
        for tag, choice in schema["choices"].items():
            member = self.generate_inner(choice)
            if callable(discriminator) and (names := list(self._find_tag_fields(choice, tag))):
                member = {"allOf": [member], "required": names}
            if member not in members:
                members.append(member)
        if callable(discriminator):
            return {"anyOf": members}
        by_alias = self._core_config.get("validate_by_alias", True)
        return {
            "anyOf": members,
            "required": [_get_alias_paths(discriminator)[-1 if by_alias else 0][0]],
        }

    def set_schema(self, schema: Any) -> Schema:
        """Sets `uniqueItems` only where it is needed or enforceable. Pydantic drops duplicates."""
        result = self.list_schema(schema)
        items = result["items"] = result["items"] or {"type": _HASHABLE}
        if result.get("minItems", 0) > 1 or self._can_be_distinct(items):
            result["uniqueItems"] = True
        return result

    frozenset_schema = set_schema

    def dict_schema(self, schema: Any) -> Schema:
        values = self.generate_inner(schema.get("values_schema", {"type": "any"}))
        result: Schema = {"type": "object", "additionalProperties": _drop_title(values) or True}
        if keys := self._convert_keys(schema.get("keys_schema", {"type": "any"})):
            result["propertyNames"] = keys
        self.update_with_validations(result, schema, self.ValidationsMapping.object)
        return result

    ordered_dict_schema = counter_schema = frozendict_schema = dict_schema

    def model_fields_schema(self, schema: Any) -> Schema:
        return self._apply_alias_paths(super().model_fields_schema(schema), schema)

    def dataclass_args_schema(self, schema: Any) -> Schema:
        return self._apply_alias_paths(super().dataclass_args_schema(schema), schema)

    def typed_dict_schema(self, schema: Any) -> Schema:
        return self._apply_alias_paths(super().typed_dict_schema(schema), schema)

    def field_is_present(self, field: Any) -> bool:
        return field.get("init") is not False and super().field_is_present(field)

    def _apply_alias_paths(self, result: Schema, core: CoreSchema) -> Schema:
        """Moves each field that has only an `AliasPath` to where that path leads."""
        properties, required = result["properties"], result.get("required", [])
        for name, field in _list_fields(core):
            paths = _get_alias_paths(field.get("validation_alias", name))
            is_placed = any(len(path) == 1 and path[0] in properties for path in paths)
            if is_placed or name not in properties:
                continue
            if self._core_config.get("validate_by_alias") is False:
                continue
            head, *steps = paths[0]
            value = _nest(properties.pop(name), steps)
            properties[head] = {"allOf": [properties[head], value]} if head in properties else value
            required[:] = dict.fromkeys(head if key == name else key for key in required)
        if not properties and self._core_config.get("extra_fields_behavior") != "allow":
            result.setdefault("additionalProperties", False)  # Pydantic would drop extra keys
        return result

    def _convert_keys(self, core: CoreSchema) -> Schema:
        """Returns the schema of the strings that Pydantic accepts as dict keys of this type."""
        core = self._resolve_core_ref(core)
        if core["type"] in ("literal", "enum"):
            return {"enum": _list_keys(core)}
        return self._convert_to_key_schema(self.generate_inner(core))

    def _convert_to_key_schema(self, schema: Schema) -> Schema:
        schema = _drop_title(self._resolve_ref(schema))
        kind = schema.get("type")
        if "enum" in schema or "const" in schema:
            return {"enum": list(map(_format_key, schema.get("enum") or [schema["const"]]))}
        if kind is None and "anyOf" in schema:
            members = [
                self._convert_to_key_schema(it) for it in schema["anyOf"] if it != {"type": "null"}
            ]
            return {"anyOf": members} if all(members) else {}
        if kind in ("integer", "number"):
            return scalars.convert_number_key(schema)
        if kind == "boolean":
            return {"enum": ["true", "false"]}
        if kind in ("array", "object"):  # only a custom validator can parse a key into these
            return {}
        if "$comment" in schema and "anyOf" not in schema:
            schema.pop("maxLength", None)  # too costly on a key with such a long pattern
        return {key: value for key, value in schema.items() if key != "type"}

    def _can_be_distinct(self, items: Schema) -> bool:
        items = self._resolve_ref(items)
        if "type" not in items and "anyOf" in items:
            return all(map(self._can_be_distinct, items["anyOf"]))
        is_plain = items.get("type") in ("string", "integer", "boolean", "null")
        return "enum" in items or (is_plain and "$comment" not in items)

    def _find_tag_fields(self, choice: CoreSchema, tag: Any) -> Iterator[str]:
        """Yields the keys with a literal tag, which a callable discriminator probably reads."""
        for name, field in _list_fields(self._unwrap(choice)):
            expected = self._unwrap(field).get("expected", ())
            if len(expected) == 1 or tag in expected:
                yield _get_alias_paths(field.get("validation_alias", name))[0][0]

    def _push_constraints_down(self, core: CoreSchema) -> CoreSchema:
        """Moves numeric constraints onto the inner types, so that the JSON Schema states them.

        Pydantic checks a constraint on a union, or after a validator, with a function of its own.
        """
        check = core["function"]["function"] if core["type"] == "function-after" else None
        if not (isinstance(check, partial) and check.func.__module__.startswith("pydantic.")):
            return core
        constraints = check.keywords
        inner = (
            self._add_constraints(core["schema"], constraints)
            if constraints.keys() <= _NUMERIC_CONSTRAINTS
            else None
        )
        if inner is None:
            return core
        metadata = dict(core.get("metadata") or {})
        updates = metadata.get("pydantic_js_updates", {})
        metadata["pydantic_js_updates"] = {k: v for k, v in updates.items() if k not in constraints}
        return {**core, "schema": inner, "metadata": metadata}

    def _add_constraints(self, core: CoreSchema, constraints: CoreSchema) -> CoreSchema | None:
        """Returns a copy of `core` with the constraints, or None if an inner type takes none."""
        core = {key: value for key, value in self._resolve_core_ref(core).items() if key != "ref"}
        if core["type"] in _ORDERED_TYPES:
            return {**constraints, **core}
        if core["type"] == "union":
            choices = (it[0] if isinstance(it, tuple) else it for it in core["choices"])
            constrained = [self._add_constraints(choice, constraints) for choice in choices]
            return core | {"choices": constrained} if all(constrained) else None
        is_wrapper = core["type"] == "nullable" or core["type"].startswith("function-")
        inner = (
            self._add_constraints(core["schema"], constraints)
            if is_wrapper and "schema" in core
            else None
        )
        return inner and core | {"schema": inner}

    def _resolve_core_ref(self, core: CoreSchema) -> CoreSchema:
        is_reference = core["type"] == "definition-ref"
        return self._core_definitions.get(core["schema_ref"], core) if is_reference else core

    def _unwrap(self, core: CoreSchema) -> CoreSchema:
        """Returns the core schema inside any validators, defaults and classes."""
        core = self._resolve_core_ref(core)
        return self._unwrap(core["schema"]) if "schema" in core else core

    def _resolve_ref(self, schema: Schema) -> Schema:
        """Returns the target of a `$ref`, or `{}` while the target is still being generated."""
        if "$ref" not in schema:
            return schema
        return self._resolve_ref(self.definitions.get(self.json_to_defs_refs[schema["$ref"]], {}))


def _replace_format(schema: Schema, core: CoreSchema) -> Schema:
    """Adds a pattern for a type that Pydantic checks in a function and marks only by `format`."""
    name = schema.get("format")
    if "pattern" in schema or not core["type"].startswith(("function-", "lax-or-strict")):
        return schema
    plain = {key: value for key, value in schema.items() if key != "format"}
    if name in _EMAILS:
        return {"maxLength": _MAX_EMAIL_LENGTH} | plain | make_pattern_schema(_EMAILS[name], name)
    if name in _BASE64_ALTCHARS:
        is_text = getattr(core.get("function", {}).get("function"), "__name__", "") == "decode_str"
        pattern = patterns.build_base64_text if is_text else patterns.build_base64
        return plain | make_pattern_schema(pattern(_BASE64_ALTCHARS[name]), name)
    if name == "fraction":
        return plain | make_pattern_schema(patterns.FRACTION, name)
    if name == "regex":  # a regular expression cannot check this format
        return plain | {"$comment": "format: regex"}
    return schema


def _list_keys(core: CoreSchema) -> list[str]:
    values = core["members"] if core["type"] == "enum" else core["expected"]
    keys = [_format_key(getattr(value, "value", value)) for value in values]
    validator = SchemaValidator({"type": "dict", "keys_schema": core})
    for key in keys:
        try:
            validator.validate_json(json.dumps({key: None}))
        except ValueError:
            raise GrammarError(
                f"Pydantic cannot read the dict key {key!r} from JSON, where each key is a string; "
                "use an IntEnum, or strings, as the type of the keys"
            ) from None
    return keys


def _format_key(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)


def _drop_title(schema: Schema) -> Schema:
    return {key: value for key, value in schema.items() if key != "title"}


def _list_fields(core: CoreSchema) -> list[tuple[str, CoreSchema]]:
    fields = core.get("fields", {})
    return list(fields.items()) if isinstance(fields, dict) else [(it["name"], it) for it in fields]


def _get_alias_paths(alias: Any) -> list[list[Any]]:
    """Normalizes an alias or discriminator (a key, a path or a list of paths) to the last form."""
    if isinstance(alias, str):
        return [[alias]]
    return alias if isinstance(alias[0], list) else [alias]


def _nest(value: Schema, steps: list[str | int]) -> Schema:
    for step in reversed(steps):
        if isinstance(step, str):
            value = {"type": "object", "properties": {step: value}, "required": [step]}
        elif step < 0:
            value = {"type": "array", "items": value, "minItems": -step}
        else:
            value = {"type": "array", "prefixItems": [*[{}] * step, value], "minItems": step + 1}
    return value
