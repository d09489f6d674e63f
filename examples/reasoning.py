"""Reasoning within a limit, then a typed answer. Needs a bundle such as the demo's.

python examples/reasoning.py build/demo
"""

import sys

from edge_automata import Template
from edge_decode import Engine

QUESTION = "A rack has 3 servers. We add 4 more. What is the total?"
# For a model that was trained to think, write "{reasoning:think(2000)}\n\n{servers:int}".
FORM = Template("Reasoning: {reasoning:line(200)}\nAnswer: {servers:int}")


def main(bundle: str) -> None:
    value = Engine.load(bundle).generate(QUESTION, grammar=FORM).value
    print(f"{QUESTION}\n  {value!r}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
