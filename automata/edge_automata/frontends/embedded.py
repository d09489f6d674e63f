"""IR building blocks that the front ends for tools, templates, GBNF and Lark share."""

import re
from collections.abc import Iterator

from edge_automata import ir
from edge_automata.errors import GrammarError
from edge_automata.frontends.json_schema import lower_schema
from edge_automata.frontends.specs import JsonSchema
from edge_automata.limits import LIMITS
from edge_automata.vocabulary import Vocabulary

_ID_SPAN = re.compile(r"([0-9]{1,10})(?:-([0-9]{1,10}))?")


class TokenReferences:
    """Lowers one grammar's `<name>`, `<[7]>` and `<[7,10-12]>`, and limits the ids in them."""

    def __init__(self) -> None:
        self._id_count = 0

    def lower(self, reference: str, place: str) -> ir.Rule:
        """Returns a rule of its own, so that an error about an unknown token names `place`."""
        if not reference.startswith("<["):
            return ir.Rule(ir.Token(reference), place)
        ids: list[int] = []
        for span in reference[2:].removesuffix("]>").split(","):
            found = _ID_SPAN.fullmatch(span)
            run = range(int(found[1]), int(found[2] or found[1]) + 1) if found else range(0)
            if not run:
                raise GrammarError("token ids are written <[7]> or <[7,10-12]>", place)
            self._id_count += len(run)
            if self._id_count > LIMITS.token_references:
                raise GrammarError(
                    f"the grammar names over {LIMITS.token_references:,} token ids; "
                    "describe text with classes instead",
                    place,
                )
            ids.extend(run)
        return ir.Rule(ir.alt(*map(ir.Token, ids)), place)


def lower_fixed_text(text: str, markers: tuple[str, ...], vocabulary: Vocabulary) -> ir.Expr:
    """Lowers literal text. Each of `markers` becomes a control token if the vocabulary has it."""
    controls = {vocabulary.token_bytes[token]: token for token in vocabulary.control_tokens}
    tokens = {
        marker: controls[marker.encode()] for marker in markers if marker.encode() in controls
    }
    parts = re.split(f"({'|'.join(map(re.escape, tokens))})", text) if tokens else [text]
    return ir.seq(*(ir.Token(tokens[part]) if part in tokens else ir.Text(part) for part in parts))


def lower_embedded_schema(spec: JsonSchema, owner: str) -> ir.Expr:
    """Lowers a schema that is part of a larger grammar. Error locations start with `owner`."""
    try:
        root = lower_schema(spec)
    except GrammarError as error:
        raise GrammarError(error.reason, f"{owner}, {error.place or '#'}") from None
    for rule in _walk_rules(root):
        if rule.place.startswith("#"):
            rule.place = f"{owner}, {rule.place}"
    return ir.Call(root)


def _walk_rules(root: ir.Rule) -> Iterator[ir.Rule]:
    seen: set[int] = set()  # by identity, since expressions share parts and are slow to hash
    pending: list[ir.Expr | ir.Rule] = [root]
    while pending:
        if id(part := pending.pop()) in seen:
            continue
        seen.add(id(part))
        match part:
            case ir.Rule(body):
                yield part
                pending.append(body)
            case ir.Call(inner) | ir.Repeat(inner):
                pending.append(inner)
            case ir.Seq(items) | ir.Alt(items):
                pending += items
            case ir.Graph(edges):
                pending += (label for _, label, _ in edges)
