"""Narrows a spec to some of its tools, or to given values. It gains no new answer."""

import json
from collections.abc import Collection, Mapping
from typing import Any

from edge_automata import JsonSchema, Tools
from edge_automata.runtime import Spec
from edge_decode.examples.labels import ABSENT
from edge_decode.parsers.fields import FieldPath


def keep_tools(spec: Tools, names: Collection[str], must_call: bool) -> Tools:
    """Returns the spec with only the named tools, in their order."""
    tools = [tool for tool in spec.tools if tool["name"] in names]
    return Tools(tools, "required" if must_call else spec.tool_choice, spec.parallel, spec.format)


def fix_values(spec: Spec, values: Mapping[FieldPath, Collection[str]]) -> Spec:
    """Returns a schema or one tool with each field held to some JSON texts, or to ABSENT alone.

    A field with none stays open, but must be written. Any other spec is returned as it is.
    """
    if isinstance(spec, Tools):
        [tool] = spec.tools
        fixed = tool | {"parameters": _fix_schema(tool["parameters"], values)}
        return Tools([fixed], "required", format=spec.format)
    if isinstance(spec, JsonSchema):
        schema = _fix_schema(spec.schema, values)
        return JsonSchema(schema, spec.whitespace, spec.extra_keys, spec.key_order)
    return spec


def _fix_schema(schema: Any, values: Mapping[FieldPath, Collection[str]]) -> Any:
    if not isinstance(schema, dict) or '"$ref": "#"' in json.dumps(schema):
        return schema  # the values would be fixed at every depth of the recursion
    fixed: dict[str, Any] = {}
    for path, texts in values.items():
        inner = fixed
        for depth, key in enumerate(path, 1):
            is_absent = ABSENT in texts and depth == len(path)
            inner["required"] = list(
                dict.fromkeys(inner.get("required", []) + [key] * (not is_absent))
            )
            inner = inner.setdefault("properties", {}).setdefault(key, False if is_absent else {})
        if texts and ABSENT not in texts:
            inner["enum"] = list(map(json.loads, texts))
    return schema | {"allOf": [*schema.get("allOf", ()), fixed]}
