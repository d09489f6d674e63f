"""A schema that refers to other local files, made into one document.

Each file goes under the root's `$defs`, and each reference becomes a pointer from the root. No
path of this machine enters the result, so the same sources give the same bytes anywhere.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from edge_automata.errors import GrammarError
from edge_automata.places import along, pointer
from edge_automata.schema.drafts import draft_of
from edge_automata.schema.files import File, Files


def embed_references(schema: Any, path: Path, read: Callable[[Path], Any]) -> Any:
    """`schema`, read from `path`, with the files that it reaches by relative references inside it.

    A schema that reaches no other file comes back as it is. `read` parses a file.
    """
    if not isinstance(schema, dict):
        return schema
    try:
        files = Files(schema, path, read)
        files.gather()
        return _merged(files) if len(files.all) > 1 else schema
    except RecursionError:
        raise GrammarError("the schema nests too deeply; flatten it", "#") from None


def _merged(files: Files) -> Any:
    homes = _move_under_root(files)
    for file, site in files.reached.values():
        for keyword in ("$dynamicRef", "$recursiveRef"):
            if keyword in site.schema:
                reason = "this cannot be used in a schema of several files; write a $ref"
                raise GrammarError(reason, file.place(site, keyword))
    for site, file, target in files.links:
        site.schema["$ref"] = "#" + quote(homes[file][1:] + target.place[1:], safe="/$'")
    for file, site in [*files.reached.values(), *(link[1:] for link in files.links)]:
        _drop_identifiers(file.document.root.schema, site.place)
    return files.root.document.root.schema


def _move_under_root(files: Files) -> dict[File, str]:
    """Gives the place of each file in the root's document, where it keeps its draft."""
    root = files.root.document.root
    definitions = root.schema.setdefault("$defs", {})
    if not isinstance(definitions, dict):
        raise GrammarError("must be an object of schemas", "#/$defs")
    homes = {files.root: "#"}
    for file in files.all[1:]:
        key = file.name
        while key in definitions:
            key += "'"
        top = file.document.root
        definitions[key] = top.schema
        embedded = draft_of(top.schema, root.draft, "#")
        is_lost = embedded.uri != top.draft.uri and not embedded.early_at
        if is_lost and isinstance(top.schema, dict):
            top.schema["$schema"] = top.draft.uri
        homes[file] = pointer("#", "$defs", key)
    return homes


def _drop_identifiers(root: Any, place: str) -> None:
    """On the way to a place: below an identifier, a pointer would no longer start at the root."""
    for value in [root, *(value for _, value in along(root, place))]:
        for keyword in ("$id", "id"):
            if isinstance(value, dict) and isinstance(value.get(keyword), str):
                del value[keyword]
