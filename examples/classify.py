"""Prints the probability of each label for a sentence.

Give it a bundle, such as the one that scripts/demo makes:

    python examples/classify.py build/demo
"""

import sys

from edge_decode import Engine

LABELS = ["weather", "music", "restaurant booking"]


def main(bundle: str) -> None:
    engine = Engine.load(bundle)
    for utterance in ("Will it rain in Oslo?", "Play some jazz."):
        probabilities = engine.classify(f'"{utterance}"\nWhat is this request about?', LABELS)
        print(utterance)
        for label, probability in probabilities.items():
            print(f"  {probability:.2f} {label}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
