"""The parts that tools and templates are both put together from."""

import re
from collections.abc import Iterator

from edge_automata import ir
from edge_automata.errors import GrammarError
from edge_automata.schema import lower_schema
from edge_automata.specs import JsonSchema
from edge_automata.vocabulary import Vocabulary


def marked(text: str, markers: tuple[str, ...], vocabulary: Vocabulary) -> ir.Expr:
    """Fixed text, in which each of `markers` is the control token if the vocabulary has one."""
    controls = {vocabulary.token_bytes[token]: token for token in vocabulary.control_tokens}
    tokens = {
        marker: controls[marker.encode()] for marker in markers if marker.encode() in controls
    }
    parts = re.split(f"({'|'.join(map(re.escape, tokens))})", text) if tokens else [text]
    return ir.seq(*(ir.Token(tokens[part]) if part in tokens else ir.Text(part) for part in parts))


def embedded_schema(spec: JsonSchema, owner: str) -> ir.Expr:
    """A schema that is a document of its own. Its errors, now and in later stages, name `owner`."""
    try:
        root = lower_schema(spec)
    except GrammarError as error:
        raise GrammarError(error.reason, f"{owner}, {error.place or '#'}") from None
    for rule in _rules_from(root):
        if rule.place.startswith("#"):
            rule.place = f"{owner}, {rule.place}"
    return ir.Call(root)


def _rules_from(root: ir.Rule) -> Iterator[ir.Rule]:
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
