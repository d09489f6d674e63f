"""The input of the JSON Schema front end."""

from typing import Any, Protocol


class SchemaSpec(Protocol):
    """A schema and its formatting options. `specs.JsonSchema` implements this.

    That class is not imported here, because it uses this package to convert Pydantic models.
    """

    @property
    def schema(self) -> Any: ...
    @property
    def whitespace(self) -> str: ...
    @property
    def extra_keys(self) -> bool: ...
    @property
    def key_order(self) -> str: ...
