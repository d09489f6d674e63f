"""The heuristics that propose an answer's next piece of text.

They copy a number or name from the user's message, close a value, pick a branch that the message
mentions, or repeat what followed the same n-gram before. `history` learns how often each is right.
"""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from edge_automata.runtime import BranchPoint, Lookahead
from edge_decode.decoding.speculative.prompt_index import (
    PIECE,
    WORD,
    ByteRange,
    CopiedBytes,
    PromptIndex,
)

_DIGITS = frozenset(b"123456789")
_NGRAM_BYTES = 12
_MAX_BRANCHES = 16


class ProposerState(NamedTuple):
    """An answer, real or guessed, up to a point where the grammar leaves a choice."""

    text: bytes
    branch: BranchPoint
    key: bytes = b""
    """The latest forced text with a word in it, such as a JSON key."""
    value: bytes = b""
    """The last words of the value that is being written."""
    source_end: int | None = None
    """Where those words end in the message, if they are a copy."""
    copied: CopiedBytes = CopiedBytes()


class Proposal(NamedTuple):
    """One candidate for the next piece of text."""

    piece: bytes
    kind: Hashable
    """Names the heuristic. Proposals of one kind are accepted about equally often."""
    prior: float
    """How often that is, until the engine has counted for itself."""
    span: ByteRange | None = None
    """Where the piece is copied from."""


def propose_pieces(
    state: ProposerState, index: PromptIndex, lookahead: Lookahead
) -> Iterator[Proposal]:
    """Yields the candidates that suit the kind of choice that the grammar offers."""
    next_bytes = state.branch.next_bytes
    if next_bytes is None:
        yield from _propose_in_text(state, index)
    elif _DIGITS.issubset(next_bytes):
        yield from _propose_in_number(state, index)
    elif next_bytes:
        yield from _propose_branch(state, index, lookahead)
    yield from _propose_by_ngram(state, index)


def _propose_by_ngram(state: ProposerState, index: PromptIndex) -> Iterator[Proposal]:
    """Prompt lookup: proposes what followed the last bytes before, in the answer or the prompt."""
    stage = "start" if not state.value else "number" if state.branch.next_bytes else "text"
    value_size = min(len(state.value) + 3, _NGRAM_BYTES)  # with the punctuation that opens it
    for kind, text, size, prior in (
        ("answer n-gram", state.text, _NGRAM_BYTES, 0.6 if state.value else 0.3),
        ("prompt n-gram", index.prompt, _NGRAM_BYTES, 0.6),
        ("value n-gram", state.text, value_size, 0.4 if stage == "text" else 0.1),
    ):
        start = text.rfind(state.text[-size:], 0, len(text) - 1) if len(state.text) > size else -1
        if start >= 0 and (piece := PIECE.match(text, start + size)):
            yield Proposal(piece[0], (kind, stage), prior)
            return


def _propose_in_text(state: ProposerState, index: PromptIndex) -> Iterator[Proposal]:
    """Starts a string with a name of the message, continues a copy, or closes the string."""
    if not state.value:
        yield from _propose_uncopied(state, index, index.find_names(state.copied.end), "name", 0.5)
        return
    kind, goes_on, end = "uncopied", 0.5, state.source_end
    if end is not None and (piece := PIECE.match(index.message, end)):
        source = index.message[max(end - len(state.value), 0) : end]
        kind, goes_on = _classify_next_piece(source, piece[0])
        is_title_cased = source != state.value == source.title() and piece[0].startswith(b" ")
        text = piece[0].title() if is_title_cased else piece[0]
        yield Proposal(text, ("copy", kind), goes_on, piece.span())
    yield Proposal(state.branch.closing_byte, ("close", kind), 0.95 - goes_on)


def _classify_next_piece(source: bytes, piece: bytes) -> tuple[str, float]:
    """Returns the kind of the message's next piece, and the chance that the copy includes it."""
    if WORD.fullmatch(piece):
        return "within a word", 0.85
    if len(piece) == 1:
        return "at punctuation", 0.1
    if not piece.startswith(b" "):
        return "at a separator", 0.75
    if piece.islower() != source.rpartition(b" ")[2].islower():
        return "at a change of case", 0.2
    return ("among lower-case words", 0.4) if piece.islower() else ("within a name", 0.75)


def _propose_in_number(state: ProposerState, index: PromptIndex) -> Iterator[Proposal]:
    """Starts with a number of the message, copies the rest of its digits, or ends the number."""
    start = state.source_end
    if not state.value[-1:].isdigit() and start is None:
        numbers = index.find_numbers(state.copied.end)
        yield from _propose_uncopied(state, index, numbers, "number", 0.6)
        return
    kind, goes_on = "uncopied", 0.4
    if start is not None:
        end = next((high for low, high in index.find_numbers(start) if low < start <= high), start)
        kind, goes_on = ("within", 0.9) if end > start else ("after", 0.1)
        yield Proposal(index.message[start:end], ("digits", kind), goes_on, (start, end))
    yield from _propose_comma_or_close(state, index, f"{kind} a number", 1 - goes_on)


def _propose_uncopied(
    state: ProposerState, index: PromptIndex, spans: list[ByteRange], kind: str, prior: float
) -> Iterator[Proposal]:
    if (span := state.copied.pick_next(spans)) and not state.copied.has(span[0]):
        is_last = sum(not state.copied.has(start) for start, _ in spans) == 1
        yield Proposal(index.message[span[0] : span[1]], (kind, is_last), prior, span)


def _propose_comma_or_close(
    state: ProposerState, index: PromptIndex, kind: str, chance: float
) -> Iterator[Proposal]:
    """An array or an object goes on more often while the message has values left to copy."""
    closing = state.branch.closing_byte
    if closing == b"," or b"," not in (state.branch.next_bytes or b""):
        yield Proposal(closing, ("close", kind), chance)
        return
    values = index.find_numbers(state.copied.end) + index.find_names(state.copied.end)
    all_copied = all(state.copied.has(start) for start, _ in values)
    comma = 0.55 if all_copied else 0.8
    yield Proposal(b",", ("comma", kind, all_copied), chance * comma)
    yield Proposal(closing, ("close", kind, all_copied), chance * (1 - comma))


def _propose_branch(
    state: ProposerState, index: PromptIndex, lookahead: Lookahead
) -> Iterator[Proposal]:
    """Among a few options, proposes those that the message mentions and the next one listed."""
    next_bytes = state.branch.next_bytes or b""
    if b"," in next_bytes or len(next_bytes) > _MAX_BRANCHES:
        yield from _propose_comma_or_close(state, index, "a value", 1)
        return
    begun = WORD.findall(state.text[-32:] + b"x")[-1][:-1]  # the start of the option so far
    key = max(WORD.findall(state.key), key=len, default=b"")
    after_key = max(index.prompt.find(key), 0)
    listed = []
    for byte in (next_bytes[at : at + 1] for at in range(len(next_bytes))):
        branch = lookahead.follow(state.branch, byte)
        word = WORD.match(begun + byte + branch.forced) if branch and byte.isalnum() else None
        if word and len(word[0]) > 2 and (span := state.copied.pick_next(index.find(word[0]))):
            yield Proposal(byte, ("mention", state.copied.has(span[0])), 0.6, span)
        option = word[0] if word else byte + (branch.forced if branch else b"")
        offset = index.prompt.find(option, after_key)
        listed.append((offset < 0, offset, byte))
    yield Proposal(
        min(listed)[2], ("listed", min(len(next_bytes), 4)), 0.25 + 0.7 / len(next_bytes)
    )
