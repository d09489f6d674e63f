"""Asks the user to confirm a name when the model has low confidence in it.

Give it a bundle, such as the one that scripts/demo makes:

    python examples/confidence.py build/demo
"""

import sys

from edge_decode import Engine

CALL = {
    "type": "object",
    "properties": {"name": {"enum": ["Alice", "Robert", "Carol"]}},
    "required": ["name"],
}


def main(bundle: str) -> None:
    engine = Engine.load(bundle)
    for utterance in ("Please call Carol.", "Please call Caroline."):
        result = engine.generate(utterance, grammar=CALL, confidence=True, decline=False)
        name, confidence = result.value["name"], result.confidence["/name"]
        reply = f"Calling {name}." if confidence > 0.5 else f"Did you mean {name}?"
        print(f"{utterance}\n  {reply} ({confidence:.2f})")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
