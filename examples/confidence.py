"""Ask again when the model is unsure of a field. Needs a bundle such as the demo's.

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
    for said in ("Please call Carol.", "Please call Caroline."):
        result = engine.generate(said, grammar=CALL, confidence=True)
        name, confidence = result.value["name"], result.confidence["/name"]
        reply = f"Calling {name}." if confidence > 0.5 else f"Did you mean {name}?"
        print(f"{said}\n  {reply} ({confidence:.2f})")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
