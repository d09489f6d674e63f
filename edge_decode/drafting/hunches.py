"""What may come next at one fork of an answer, and why."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from edge_decode.drafting.clues import PIECE, WORD, Clues, Place, Used
from edge_decode.drafting.paths import Fork, Paths

_DIGITS = frozenset(b"123456789")
_ECHO = 12
"""So many bytes must have stood before, for what followed them then to be a hunch."""
_MOST_BRANCHES = 16


class Spot(NamedTuple):
    """An answer, real or guessed, up to a fork."""

    text: bytes
    fork: Fork
    label: bytes = b""
    """The latest forced text with a word in it, such as a key."""
    free: bytes = b""
    """The last words since any forced text."""
    source: int | None = None
    """Where those words end in the question, if they are a copy."""
    used: Used = Used()


class Hunch(NamedTuple):
    piece: bytes
    kind: Hashable
    """Hunches of one kind are right about equally often."""
    prior: float
    """How often that is, until the engine has seen for itself."""
    span: Place | None = None
    """Where it is copied from."""


def hunches(spot: Spot, clues: Clues, paths: Paths) -> Iterator[Hunch]:
    ways = spot.fork.ways
    if ways is None:
        yield from _in_text(spot, clues)
    elif _DIGITS.issubset(ways):
        yield from _in_number(spot, clues)
    elif ways:
        yield from _at_branch(spot, clues, paths)
    yield from _echoes(spot, clues)


def _echoes(spot: Spot, clues: Clues) -> Iterator[Hunch]:
    """What followed these bytes before, in the answer or else in the prompt."""
    stage = "start" if not spot.free else "number" if spot.fork.ways else "text"
    value = min(len(spot.free) + 3, _ECHO)  # with the marks that open it
    for kind, text, size, prior in (
        ("repeat", spot.text, _ECHO, 0.6 if spot.free else 0.3),
        ("quote", clues.prompt, _ECHO, 0.6),
        ("again", spot.text, value, 0.4 if stage == "text" else 0.1),
    ):
        start = text.rfind(spot.text[-size:], 0, len(text) - 1) if len(spot.text) > size else -1
        if start >= 0 and (piece := PIECE.match(text, start + size)):
            yield Hunch(piece[0], (kind, stage), prior)
            return


def _in_text(spot: Spot, clues: Clues) -> Iterator[Hunch]:
    if not spot.free:
        yield from _fresh(spot, clues, clues.names(spot.used.end), "name", 0.5)
        return
    kind, going_on = "uncopied", 0.5
    if spot.source is not None and (piece := PIECE.match(clues.question, spot.source)):
        copied = clues.question[max(spot.source - len(spot.free), 0) : spot.source]
        kind, going_on = _how_it_goes_on(copied, piece[0])
        is_retitled = copied != spot.free == copied.title() and piece[0].startswith(b" ")
        text = piece[0].title() if is_retitled else piece[0]
        yield Hunch(text, ("copy", kind), going_on, piece.span())
    yield Hunch(spot.fork.closing, ("close", kind), 0.95 - going_on)


def _how_it_goes_on(copied: bytes, piece: bytes) -> tuple[str, float]:
    """The kind of the question's next piece, and the chance that the value takes it in."""
    if WORD.fullmatch(piece):
        return "within a word", 0.85
    if len(piece) == 1:
        return "at a mark", 0.1
    if not piece.startswith(b" "):
        return "at a joint", 0.75
    if piece.islower() != copied.rpartition(b" ")[2].islower():
        return "at a change of case", 0.2
    return ("among small words", 0.4) if piece.islower() else ("within a name", 0.75)


def _in_number(spot: Spot, clues: Clues) -> Iterator[Hunch]:
    if not spot.free[-1:].isdigit() and spot.source is None:
        yield from _fresh(spot, clues, clues.numbers(spot.used.end), "number", 0.6)
        return
    kind, going_on = "uncopied", 0.4
    if spot.source is not None:
        numbers = clues.numbers(spot.source)
        end = next((end for start, end in numbers if start < spot.source <= end), spot.source)
        kind, going_on = ("within", 0.9) if end > spot.source else ("after", 0.1)
        span = (spot.source, end)
        yield Hunch(clues.question[spot.source : end], ("digits", kind), going_on, span)
    yield from _onward_or_close(spot, clues, f"{kind} a number", 1 - going_on)


def _fresh(
    spot: Spot, clues: Clues, spans: list[Place], kind: str, prior: float
) -> Iterator[Hunch]:
    if (span := spot.used.best(spans)) and not spot.used.has(span[0]):
        is_sole = sum(not spot.used.has(start) for start, _ in spans) == 1
        yield Hunch(clues.question[span[0] : span[1]], (kind, is_sole), prior, span)


def _onward_or_close(spot: Spot, clues: Clues, kind: str, chance: float) -> Iterator[Hunch]:
    """A list or an object goes on more often while the question has values left."""
    closing = spot.fork.closing
    if closing == b"," or b"," not in (spot.fork.ways or b""):
        yield Hunch(closing, ("close", kind), chance)
        return
    values = clues.numbers(spot.used.end) + clues.names(spot.used.end)
    is_spent = all(spot.used.has(start) for start, _ in values)
    onward = 0.55 if is_spent else 0.8
    yield Hunch(b",", ("onward", kind, is_spent), chance * onward)
    yield Hunch(closing, ("close", kind, is_spent), chance * (1 - onward))


def _at_branch(spot: Spot, clues: Clues, paths: Paths) -> Iterator[Hunch]:
    """A word that the question mentions, or else the next that the prompt lists."""
    ways = spot.fork.ways or b""
    if b"," in ways or len(ways) > _MOST_BRANCHES:
        yield from _onward_or_close(spot, clues, "a value", 1)
        return
    begun = WORD.findall(spot.text[-32:] + b"x")[-1][:-1]
    label = max(WORD.findall(spot.label), key=len, default=b"")
    after = max(clues.prompt.find(label), 0)
    listed = []
    for way in (ways[index : index + 1] for index in range(len(ways))):
        fork = paths.follow(spot.fork, way)
        word = WORD.match(begun + way + fork.forced) if fork and way.isalnum() else None
        if word and len(word[0]) > 2 and (span := spot.used.best(clues.places(word[0]))):
            yield Hunch(way, ("mention", spot.used.has(span[0])), 0.6, span)
        place = clues.prompt.find(word[0] if word else way + (fork.forced if fork else b""), after)
        listed.append((place < 0, place, way))
    yield Hunch(min(listed)[2], ("listed", min(len(ways), 4)), 0.25 + 0.7 / len(ways))
