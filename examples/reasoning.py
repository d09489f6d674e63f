"""Lets the model reason for one line before it gives a typed answer.

Give it a bundle, such as the one that scripts/demo makes:

    python examples/reasoning.py build/demo
"""

import sys

from edge_automata import Template
from edge_decode import Engine

QUESTION = "A rack has 3 servers. We add 4 more. What is the total?"
# For a model that was trained to think, write "{reasoning:think(2000)}\n\n{servers:int}".
TEMPLATE = Template("Reasoning: {reasoning:line(200)}\nAnswer: {servers:int}")


def main(bundle: str) -> None:
    value = Engine.load(bundle).generate(QUESTION, grammar=TEMPLATE).value
    print(f"{QUESTION}\n  {value!r}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
