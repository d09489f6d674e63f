"""Prefixes whose KV cache is stored in the bundle, so that even a first request skips a prefill.

`prefixes/NAME.json` holds the tokens and the cache key of the graph that computed them, and
`prefixes/NAME.kv` holds the array from `Session.save`. The files are optional: a prefix that was
deleted, or that another graph computed, is skipped.
"""

import json
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from edge_decode.bundle.manifest import make_damaged_error
from edge_decode.bundle.reader import PREFIXES, Bundle
from edge_decode.model.prefix_cache import KVSpan, StoredPrefix
from edge_decode.model.session import Session


def find_stored_prefixes(bundle: Bundle, session: Session) -> Iterator[StoredPrefix]:
    """Yields the bundle's prefixes that this session can restore. Raises BundleError."""
    for name in sorted(bundle.manifest.added.keys() & bundle.list_added_files()):
        if session.can_save and name.startswith(f"{PREFIXES}/") and name.endswith(".json"):
            try:
                yield from _open_prefix(bundle, name, session)
            except (ValueError, LookupError, TypeError, RecursionError) as error:
                raise make_damaged_error(
                    bundle.path, f"{name} is not a valid prefix ({error})"
                ) from None


def write_prefix(folder: Path, name: str, span: KVSpan, session: Session) -> None:
    """Writes a span that starts at position 0 into the bundle that is staged at `folder`."""
    (folder / PREFIXES).mkdir(exist_ok=True)
    index = {"cache_key": session.cache_key, "tokens": span.tokens}
    (folder / PREFIXES / f"{name}.json").write_text(json.dumps(index), encoding="utf-8")
    (folder / PREFIXES / f"{name}.kv").write_bytes(span.rows.data)


def _open_prefix(bundle: Bundle, name: str, session: Session) -> Iterator[StoredPrefix]:
    """Yields the prefix that the JSON file `name` describes, unless another graph computed it."""
    index = json.loads(bundle.read_added(name))
    if index["cache_key"] == session.cache_key:
        tokens = [int(token) for token in index["tokens"]]
        empty = session.save(0, 0)
        dtype, shape = empty.dtype, (*empty.shape[:-2], len(tokens), empty.shape[-1])
        kv_name = name.removesuffix(".json") + ".kv"
        if bundle.check_added(kv_name).size != math.prod(shape) * dtype.itemsize:
            raise ValueError(f"{kv_name} does not hold {len(tokens)} positions")
        yield StoredPrefix(
            tokens, lambda: np.frombuffer(bundle.read_added(kv_name), dtype).reshape(shape)
        )
