"""KV prefixes that a bundle stores, so that a process's first request finds them cached.

`prefixes/NAME.json` holds the tokens and says which graph computed them, and `prefixes/NAME.kv`
holds `Session.save`'s array. They are disposable: another graph's are passed over, and so are
those that have been deleted.
"""

import json
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from edge_decode.bundle import PREFIXES, Bundle
from edge_decode.manifest import damaged
from edge_decode.prefixes.kept import Span, StoredPrefix
from edge_decode.session import Session


def stored_spans(bundle: Bundle, session: Session) -> Iterator[StoredPrefix]:
    for name in sorted(bundle.manifest.added.keys() & bundle.added_names()):
        if session.can_save and name.startswith(f"{PREFIXES}/") and name.endswith(".json"):
            try:
                yield from _read(bundle, name, session)
            except (ValueError, LookupError, TypeError, RecursionError) as error:
                raise damaged(bundle.path, f"{name} does not fit its rows ({error})") from None


def write_span(folder: Path, name: str, span: Span, session: Session) -> None:
    """Into the bundle that is staged at `folder`."""
    (folder / PREFIXES).mkdir(exist_ok=True)
    index = {"cache_key": session.cache_key, "tokens": span.tokens}
    (folder / PREFIXES / f"{name}.json").write_text(json.dumps(index), encoding="utf-8")
    (folder / PREFIXES / f"{name}.kv").write_bytes(span.rows.data)


def _read(bundle: Bundle, name: str, session: Session) -> Iterator[StoredPrefix]:
    index = json.loads(bundle.read_added(name))
    if index["cache_key"] == session.cache_key:
        tokens = [int(token) for token in index["tokens"]]
        empty = session.save(0, 0)
        dtype, shape = empty.dtype, (*empty.shape[:-2], len(tokens), empty.shape[-1])
        rows = name.removesuffix(".json") + ".kv"
        if bundle.check_added(rows).size != math.prod(shape) * dtype.itemsize:
            raise ValueError(f"{rows} does not hold {len(tokens)} positions")
        yield StoredPrefix(
            tokens, lambda: np.frombuffer(bundle.read_added(rows), dtype).reshape(shape)
        )
