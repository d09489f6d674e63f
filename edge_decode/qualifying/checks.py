"""The checks of `edge-decode qualify`, in order. One model is in memory at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from edge_automata.vocabulary import Vocabulary
from edge_decode.bundle import Bundle, StrPath
from edge_decode.choosing import Candidate
from edge_decode.errors import DeviceError
from edge_decode.graphs import Logits
from edge_decode.qualifying.agreement import MAX_TOKENS, check_text, compare, walk
from edge_decode.qualifying.passes import by_length
from edge_decode.qualifying.placement import placement
from edge_decode.session import Session
from edge_devices import ProviderError
from edge_devices.providers import RUNTIME_NAMES

_START, _PASSES, _PARITY, _PLACEMENT = "start", "passes", "parity", "placement"
_SAME_WEIGHTS = "int8"
"""Whose limits hold where both sides have the same weights, however coarse those are."""


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    detail: str


def run_checks(
    bundle: Bundle, device: StrPath, threads: int | None, progress: Callable[[str], None]
) -> Iterator[Check]:
    """They end at an error, which is the last one's detail."""
    name = _START
    try:
        progress("Loading")
        session = Session(bundle, device, threads)
        choice = session.choice
        yield Check(name, not choice.is_second_best, str(choice))

        tokens = Vocabulary.load(bundle.path).encode(check_text())
        tokens = tokens[: min(MAX_TOKENS, session.context)]
        if session.device != "cpu":
            name = _PASSES
            progress("Comparing short passes with a long one")
            yield _passes(session, tokens)

        name = _PARITY
        progress("Comparing its logits with the CPU's")
        logits = walk(session, tokens)
        del session
        yield _parity(Session(bundle, "cpu", threads), tokens, logits, choice.candidate)

        name = _PLACEMENT
        progress("Tracing its nodes")
        yield _placement(bundle, choice.candidate)
    except (DeviceError, ProviderError) as error:
        yield Check(name, False, str(error))


def _passes(session: Session, tokens: list[int]) -> Check:
    found = by_length(session, tokens)
    for length, agreement in found.items():
        if shortfall := agreement.shortfall(_SAME_WEIGHTS):
            return Check(_PASSES, False, f"Passes of {length} against a long one: {shortfall}.")
    worst = max(found.values(), key=lambda agreement: agreement.kl)
    return Check(_PASSES, True, f"The worst of {len(found)} lengths against a long pass: {worst}.")


def _parity(cpu: Session, tokens: list[int], logits: Logits, ran: Candidate) -> Check:
    reference = cpu.choice.candidate.graph
    agreement = compare(cpu.score(tokens), logits)
    precisions = {reference.precision, ran.graph.precision}
    shortfall = agreement.shortfall(*([_SAME_WEIGHTS] if precisions == {"int4"} else precisions))
    against = f"the CPU's {reference.precision} graph"
    if ran.target.provider == "cpu":
        against = "the same graph in long passes"
    detail = f"Against {against} on {len(tokens)} tokens: {shortfall or agreement}."
    return Check(_PARITY, shortfall is None, detail)


def _placement(bundle: Bundle, ran: Candidate) -> Check:
    found = placement(bundle, ran)
    detail = f"Nodes: {', '.join(f'{count} on {name}' for name, count in found.nodes.items())}."
    if found.strays:
        strays = ", ".join(f"{count} {operator}" for operator, count in found.strays.items())
        detail += f" Not on {ran.target.provider}, and so slow: {strays}."
    is_used = RUNTIME_NAMES[ran.target.provider] in found.nodes
    return Check(_PLACEMENT, is_used and not found.strays, detail)
