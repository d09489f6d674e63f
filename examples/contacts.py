"""Picks a recipient from a list that changes with each request, and quotes the message.

Give it a bundle, such as the one that scripts/demo makes:

    python examples/contacts.py build/demo
"""

import sys

from edge_automata import JsonSchema, compile_grammar
from edge_decode import Engine

MESSAGE = {
    "type": "object",
    "properties": {
        "recipient": {"type": "string", "x-edge-list": "contacts"},
        "message": {"type": "string", "x-edge-extract": True},
    },
    "required": ["recipient", "message"],
}


def main(bundle: str) -> None:
    engine = Engine.load(bundle)
    grammar = compile_grammar(JsonSchema(MESSAGE), engine.vocabulary)
    for contacts in (["Ada Byron", "Grace Hopper"], ["Alan Turing", "Grace Kelly"]):
        utterance = "Send Grace the message: dinner is ready"
        print(engine.generate(utterance, grammar=grammar, lists={"contacts": contacts}).value)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
