"""`edge-decode prefill`: stores the KV cache of the text before the user's words in a bundle."""

import logging
from collections.abc import Sequence
from pathlib import Path

from edge_automata import Vocabulary
from edge_decode.bundle.reader import Bundle
from edge_decode.bundle.writer import update_bundle
from edge_decode.errors import DeviceError, RequestError
from edge_decode.inputs.prepare import RequestPreparer
from edge_decode.model.loader import BundleSession
from edge_decode.model.prefix_cache import KVSpan, common_prefix_length
from edge_decode.model.stored_prefixes import write_prefix
from edge_decode.request import Request

_log = logging.getLogger("edge_decode")


def store_prefixes(
    path: Path, grammars: Sequence[str], system: str | None, describe: bool
) -> dict[str, int]:
    """Stores a prefix for each named grammar, and returns each prefix's name and length in tokens.

    With no grammars, it stores one prefix for requests that have no grammar.
    """
    named: dict[str, str | None] = {f"grammar-{grammar}": grammar for grammar in grammars}
    lengths = {}
    with update_bundle(path) as staged:
        bundle = Bundle.open(path)
        session = BundleSession(bundle, "cpu")
        if not session.can_save:
            raise DeviceError(
                f"{path}: prefixes can be stored only for a tuned graph, and this one is not. "
                "An engine still reuses the prefix of its latest request."
            )
        preparer = RequestPreparer(bundle, Vocabulary.load(path), session.context)
        for name, grammar in (named or {"system": None}).items():
            # The prefix is what the prompts for two different user texts have in common.
            requests = (Request(text, grammar, describe=describe, system=system) for text in "a1")
            first, second = map(preparer.tokenize_without_terms, requests)
            tokens = first[: common_prefix_length(first, second)]
            if not tokens:
                raise RequestError("no text comes before the user's. Give --system or --grammar")
            session.trim(0)
            session.forward(tokens, [])
            write_prefix(staged, name, KVSpan(tokens, session.save(0, len(tokens))), session)
            lengths[name] = len(tokens)
    if any(graph.provider != "cpu" for graph in bundle.manifest.graphs):
        _log.warning("%s: only its graph for the CPU uses stored prefixes. A GPU does not.", path)
    return lengths
