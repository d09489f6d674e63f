"""Answers several requests, each with its own grammar. A bad request does not stop the rest.

Give it a bundle, such as the one that scripts/demo makes:

    python examples/batch.py build/demo
"""

import sys

from edge_automata import Choice, Regex
from edge_decode import EdgeDecodeError, Engine

REQUESTS = [
    {"prompt": "What is the capital of France?", "grammar": Choice(["Rome", "Paris"])},
    {"prompt": "This grammar lacks a bracket.", "grammar": Regex("[0-9")},
    {"prompt": "In which year did the Second World War end?", "grammar": Regex("19[0-9]{2}")},
]


def main(bundle: str) -> None:
    for result in Engine.load(bundle).batch(REQUESTS, max_tokens=16, describe=False):
        print(f"Error: {result}" if isinstance(result, EdgeDecodeError) else result.value)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
