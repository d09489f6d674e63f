"""Pydantic's schema generator, changed wherever its schema and its validation disagree."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any

from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import SchemaValidator

from edge_automata.errors import GrammarError
from edge_automata.pydantic_schema import patterns, scalars
from edge_automata.pydantic_schema.scalars import Core, Schema, summed_up

_LIMITS = {"gt", "ge", "lt", "le", "multiple_of", "max_digits", "decimal_places"}
_ORDERED = {"int", "float", "decimal", "date", "time", "datetime", "timedelta"}
_HASHABLE = ["string", "number", "boolean", "null"]
_EMAILS = {"email": patterns.EMAIL, "name-email": patterns.NAME_EMAIL}
_EMAIL_LENGTH = 190
"""The limit is 254 bytes, and each of the 64 characters before the @ may take two."""
_BASE64_SIGNS = {"base64": "+/", "base64url": "-_"}


class Generator(GenerateJsonSchema):
    """Pydantic calls the method `KIND_schema` for each node of a core schema."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._core_definitions: dict[str, Core] = {}
        self._core_config: Core = {}

    def generate_inner(self, schema: Any) -> Schema:
        outer = self._core_config
        self._core_config = schema.get("config", outer)
        try:
            return _by_format(super().generate_inner(self._with_limits_inside(schema)), schema)
        finally:
            self._core_config = outer

    def definitions_schema(self, schema: Any) -> Schema:
        self._core_definitions |= {each["ref"]: each for each in schema["definitions"]}
        for definition in schema["definitions"]:
            if definition["type"] == "enum":  # first, since keys and sets look into them
                self.generate_inner(definition)
        return super().definitions_schema(schema)

    def str_schema(self, schema: Any) -> Schema:
        return scalars.text(schema, self._core_config)

    def bytes_schema(self, schema: Any) -> Schema:
        return scalars.binary(schema, self._core_config)

    def date_schema(self, schema: Any) -> Schema:
        return scalars.moment(schema)

    time_schema = datetime_schema = date_schema

    def timedelta_schema(self, schema: Any) -> Schema:
        return scalars.duration(schema)

    def decimal_schema(self, schema: Any) -> Schema:
        return scalars.decimal(schema)

    def url_schema(self, schema: Any) -> Schema:
        return scalars.url(schema)

    multi_host_url_schema = url_schema

    def uuid_schema(self, schema: Any) -> Schema:
        return {"type": "string", "format": f"uuid{schema.get('version', '')}"}

    def complex_schema(self, schema: Any) -> Schema:
        return summed_up(patterns.COMPLEX, "complex number, as in 1+2j")

    def fraction_schema(self, schema: Any) -> Schema:
        return scalars.fraction(schema)

    def json_schema(self, schema: Any) -> Schema:
        content = self.generate_inner(schema.get("schema") or {"type": "any"})
        text = summed_up(patterns.json_text(content, self._resolved), "json")
        return text | {"contentSchema": content}

    def chain_schema(self, schema: Any) -> Schema:
        """A pattern that follows a validator is a later step, which Pydantic's schema omits."""
        made = super().chain_schema(schema)
        later = [self._innermost(step) for step in schema["steps"][1:]]
        texts = [self.str_schema(step) for step in later if "pattern" in step]
        return {"allOf": [made, *texts]} if texts and made.get("type") == "string" else made

    def union_schema(self, schema: Any) -> Schema:
        if schema.get("custom_error_type") != "byte_size":
            return super().union_schema(schema)
        size = summed_up(patterns.BYTE_SIZE, "size, as in 10 MB")
        return {"anyOf": [{"type": "integer", "minimum": 0}, size]}

    def tagged_union_schema(self, schema: Any) -> Schema:
        """The tag picks the member before any default is filled in, so it is required."""
        finder = schema["discriminator"]
        members: list[Schema] = []
        for tag, choice in schema["choices"].items():
            member = self.generate_inner(choice)
            if callable(finder) and (names := list(self._tag_fields(choice, tag))):
                member = {"allOf": [member], "required": names}
            if member not in members:
                members.append(member)
        if callable(finder):
            return {"anyOf": members}
        by_alias = self._core_config.get("validate_by_alias", True)
        return {"anyOf": members, "required": [_paths(finder)[-1 if by_alias else 0][0]]}

    def set_schema(self, schema: Any) -> Schema:
        """Pydantic drops repeats itself, so items that we cannot keep distinct may repeat."""
        made = self.list_schema(schema)
        items = made["items"] = made["items"] or {"type": _HASHABLE}
        if made.get("minItems", 0) > 1 or self._can_be_distinct(items):
            made["uniqueItems"] = True
        return made

    frozenset_schema = set_schema

    def dict_schema(self, schema: Any) -> Schema:
        values = self.generate_inner(schema.get("values_schema", {"type": "any"}))
        made: Schema = {"type": "object", "additionalProperties": _untitled(values) or True}
        if keys := self._keys(schema.get("keys_schema", {"type": "any"})):
            made["propertyNames"] = keys
        self.update_with_validations(made, schema, self.ValidationsMapping.object)
        return made

    ordered_dict_schema = counter_schema = frozendict_schema = dict_schema

    def model_fields_schema(self, schema: Any) -> Schema:
        return self._with_paths(super().model_fields_schema(schema), schema)

    def dataclass_args_schema(self, schema: Any) -> Schema:
        return self._with_paths(super().dataclass_args_schema(schema), schema)

    def typed_dict_schema(self, schema: Any) -> Schema:
        return self._with_paths(super().typed_dict_schema(schema), schema)

    def field_is_present(self, field: Any) -> bool:
        return field.get("init") is not False and super().field_is_present(field)

    def _with_paths(self, made: Schema, core: Core) -> Schema:
        """Moves each field that has only an `AliasPath` to where that path leads."""
        properties, required = made["properties"], made.get("required", [])
        for name, field in _fields(core):
            paths = _paths(field.get("validation_alias", name))
            is_placed = any(len(path) == 1 and path[0] in properties for path in paths)
            if is_placed or name not in properties:
                continue
            if self._core_config.get("validate_by_alias") is False:
                continue
            head, *steps = paths[0]
            value = _nested(properties.pop(name), steps)
            properties[head] = {"allOf": [properties[head], value]} if head in properties else value
            required[:] = dict.fromkeys(head if key == name else key for key in required)
        if not properties and self._core_config.get("extra_fields_behavior") != "allow":
            made.setdefault("additionalProperties", False)  # or any key would pass, and be dropped
        return made

    def _keys(self, core: Core) -> Schema:
        """The strings that Pydantic turns into keys of this type. Empty where all are."""
        core = self._definition(core)
        if core["type"] in ("literal", "enum"):
            return {"enum": _listed_keys(core)}
        return self._as_text(self.generate_inner(core))

    def _as_text(self, schema: Schema) -> Schema:
        schema = _untitled(self._resolved(schema))
        kind = schema.get("type")
        if "enum" in schema or "const" in schema:
            return {"enum": list(map(_spelled, schema.get("enum") or [schema["const"]]))}
        if kind is None and "anyOf" in schema:
            members = [self._as_text(it) for it in schema["anyOf"] if it != {"type": "null"}]
            return {"anyOf": members} if all(members) else {}
        if kind in ("integer", "number"):
            return scalars.number_key(schema)
        if kind == "boolean":
            return {"enum": ["true", "false"]}
        if kind in ("array", "object"):  # only a validator of the user's can make one of a key
            return {}
        if "$comment" in schema and "anyOf" not in schema:
            schema.pop("maxLength", None)  # too costly on a key, beside so long a pattern
        return {key: value for key, value in schema.items() if key != "type"}

    def _can_be_distinct(self, items: Schema) -> bool:
        items = self._resolved(items)
        if "type" not in items and "anyOf" in items:
            return all(map(self._can_be_distinct, items["anyOf"]))
        is_plain = items.get("type") in ("string", "integer", "boolean", "null")
        return "enum" in items or (is_plain and "$comment" not in items)

    def _tag_fields(self, choice: Core, tag: Any) -> Iterator[str]:
        """The keys that a discriminating function is likely to read: those with a literal tag."""
        for name, field in _fields(self._innermost(choice)):
            expected = self._innermost(field).get("expected", ())
            if len(expected) == 1 or tag in expected:
                yield _paths(field.get("validation_alias", name))[0][0]

    def _with_limits_inside(self, core: Core) -> Core:
        """Pydantic checks a limit on a union, or after a validator, by a function of its own.

        This moves such a limit onto the types within, where the schema states it.
        """
        check = core["function"]["function"] if core["type"] == "function-after" else None
        if not (isinstance(check, partial) and check.func.__module__.startswith("pydantic.")):
            return core
        limits = check.keywords
        inner = self._limited(core["schema"], limits) if limits.keys() <= _LIMITS else None
        if inner is None:
            return core
        metadata = dict(core.get("metadata") or {})
        updates = metadata.get("pydantic_js_updates", {})
        metadata["pydantic_js_updates"] = {k: v for k, v in updates.items() if k not in limits}
        return {**core, "schema": inner, "metadata": metadata}

    def _limited(self, core: Core, limits: Core) -> Core | None:
        """A copy with further limits, or None if it holds a type that takes none."""
        core = {key: value for key, value in self._definition(core).items() if key != "ref"}
        if core["type"] in _ORDERED:
            return {**limits, **core}
        if core["type"] == "union":
            choices = (it[0] if isinstance(it, tuple) else it for it in core["choices"])
            limited = [self._limited(choice, limits) for choice in choices]
            return core | {"choices": limited} if all(limited) else None
        is_wrapper = core["type"] == "nullable" or core["type"].startswith("function-")
        inner = self._limited(core["schema"], limits) if is_wrapper and "schema" in core else None
        return inner and core | {"schema": inner}

    def _definition(self, core: Core) -> Core:
        is_reference = core["type"] == "definition-ref"
        return self._core_definitions.get(core["schema_ref"], core) if is_reference else core

    def _innermost(self, core: Core) -> Core:
        """What lies within validators, defaults and classes."""
        core = self._definition(core)
        return self._innermost(core["schema"]) if "schema" in core else core

    def _resolved(self, schema: Schema) -> Schema:
        """What a reference leads to, or the empty schema while that is still being made."""
        if "$ref" not in schema:
            return schema
        return self._resolved(self.definitions.get(self.json_to_defs_refs[schema["$ref"]], {}))


def _by_format(schema: Schema, core: Core) -> Schema:
    """Pydantic validates some types by a function, and tells which only by naming a format."""
    name = schema.get("format")
    if "pattern" in schema or not core["type"].startswith(("function-", "lax-or-strict")):
        return schema
    plain = {key: value for key, value in schema.items() if key != "format"}
    if name in _EMAILS:
        return {"maxLength": _EMAIL_LENGTH} | plain | summed_up(_EMAILS[name], name)
    if name in _BASE64_SIGNS:
        is_text = getattr(core.get("function", {}).get("function"), "__name__", "") == "decode_str"
        pattern = patterns.base64_text if is_text else patterns.base64
        return plain | summed_up(pattern(_BASE64_SIGNS[name]), name)
    if name == "fraction":
        return plain | summed_up(patterns.FRACTION, name)
    if name == "regex":  # no grammar can tell a valid one
        return plain | {"$comment": "format: regex"}
    return schema


def _listed_keys(core: Core) -> list[str]:
    values = core["members"] if core["type"] == "enum" else core["expected"]
    keys = [_spelled(getattr(value, "value", value)) for value in values]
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


def _spelled(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)


def _untitled(schema: Schema) -> Schema:
    return {key: value for key, value in schema.items() if key != "title"}


def _fields(core: Core) -> list[tuple[str, Core]]:
    fields = core.get("fields", {})
    return list(fields.items()) if isinstance(fields, dict) else [(it["name"], it) for it in fields]


def _paths(alias: Any) -> list[list[Any]]:
    """An alias or a discriminator is a key, a path of keys and indexes, or a list of paths."""
    if isinstance(alias, str):
        return [[alias]]
    return alias if isinstance(alias[0], list) else [alias]


def _nested(value: Schema, steps: list[str | int]) -> Schema:
    for step in reversed(steps):
        if isinstance(step, str):
            value = {"type": "object", "properties": {step: value}, "required": [step]}
        elif step < 0:
            value = {"type": "array", "items": value, "minItems": -step}
        else:
            value = {"type": "array", "prefixItems": [*[{}] * step, value], "minItems": step + 1}
    return value
