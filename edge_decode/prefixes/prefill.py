"""Computes the part of a prompt that comes before the user's words, and stores it in the bundle."""

import logging
from collections.abc import Sequence
from pathlib import Path

from edge_automata.vocabulary import Vocabulary
from edge_decode.bundle import Bundle
from edge_decode.errors import DeviceError, RequestError
from edge_decode.prefixes.kept import Span
from edge_decode.prefixes.stored import write_span
from edge_decode.preparing.jobs import Jobs
from edge_decode.request import Request
from edge_decode.session import Session
from edge_decode.updates.change import changing

_log = logging.getLogger("edge_decode")


def store_prefixes(
    path: Path, grammars: Sequence[str], system: str | None, describe: bool
) -> dict[str, int]:
    """One for each grammar, or else for requests without one. Returns their lengths, by name."""
    named: dict[str, str | None] = {f"grammar-{grammar}": grammar for grammar in grammars}
    lengths = {}
    with changing(path) as staged:
        bundle = Bundle.open(path)
        session = Session(bundle, "cpu")
        if not session.can_save:
            raise DeviceError(
                f"{path}: prefixes can be stored only for a tuned graph, and this one is not. "
                "An engine still reuses the prefix of its latest request."
            )
        jobs = Jobs(bundle, Vocabulary.load(path), session.context)
        for name, grammar in (named or {"system": None}).items():
            tokens = jobs.shared_prefix(Request("", grammar, describe=describe, system=system))
            if not tokens:
                raise RequestError("no text comes before the user's. Give --system or --grammar")
            session.trim(0)
            session.read(tokens, [])
            write_span(staged, name, Span(tokens, session.save(0, len(tokens))), session)
            lengths[name] = len(tokens)
    if any(graph.provider != "cpu" for graph in bundle.manifest.graphs):
        _log.warning("%s: only its graph for the CPU uses stored prefixes. A GPU does not.", path)
    return lengths
