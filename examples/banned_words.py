"""Answers a question freely, then again with banned words and a required phrase.

Give it a bundle, such as the one that scripts/demo makes:

    python examples/banned_words.py build/demo
"""

import sys

from edge_decode import Engine

QUESTION = "Describe the sea in one sentence. Mention salt."


def main(bundle: str) -> None:
    engine = Engine.load(bundle)
    print(engine.generate(QUESTION, max_tokens=48).text)
    print(engine.generate(QUESTION, max_tokens=48, ban=["vast", "water"], require=["salt"]).text)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
