"""Prints a JSON answer and its partial value while the model writes it.

Give it a bundle, such as the one that scripts/demo makes:

    python examples/stream.py build/demo
"""

import sys

from edge_decode import Engine

PERSON = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "age": {"type": "integer"}},
    "required": ["name", "age"],
}


def main(bundle: str) -> None:
    stream = Engine.load(bundle).stream("Maria Lopez turned 34 today.", grammar=PERSON)
    for piece in stream:
        print(f"{piece!r:24} {stream.partial}")
    print(stream.result.value)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
