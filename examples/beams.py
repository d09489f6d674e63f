"""Prints the best few answers to one prompt, found by beam search.

Give it a bundle, such as the one that scripts/demo makes:

    python examples/beams.py build/demo
"""

import sys

from edge_decode import Engine

TRIP = {
    "type": "object",
    "properties": {"city": {"type": "string"}, "nights": {"type": "integer"}},
    "required": ["city", "nights"],
}


def main(bundle: str) -> None:
    engine = Engine.load(bundle)
    result = engine.generate("Book 3 nights in New York City.", TRIP, max_tokens=32, beams=4)
    for beam in (result, *result.alternatives):
        print(f"{beam.score:6.2f}  {beam.value}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
