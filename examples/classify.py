"""A probability for each label. Needs a bundle such as the demo's.

python examples/classify.py build/demo
"""

import sys

from edge_decode import Engine

LABELS = ["weather", "music", "restaurant booking"]


def main(bundle: str) -> None:
    engine = Engine.load(bundle)
    for said in ("Will it rain in Oslo?", "Play some jazz."):
        chances = engine.classify(f'"{said}"\nWhat is this request about?', LABELS)
        print(said, *(f"  {chance:.2f} {label}" for label, chance in chances.items()), sep="\n")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
