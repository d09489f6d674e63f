"""Answers one prompt greedily, with sampling, and with a logit bias, up to the first period.

Give it a bundle, such as the one that scripts/demo makes:

    python examples/sampling.py build/demo
"""

import sys

from edge_decode import Engine, Sampling

QUESTION = "Describe the sea."
SAMPLINGS = {
    "greedy": Sampling(stop="."),
    "sampled": Sampling(0.8, seed=1, top_p=0.9, repetition_penalty=1.1, stop="."),
    "biased": Sampling(logit_bias={"vast": -100}, stop="."),
}


def main(bundle: str) -> None:
    engine = Engine.load(bundle)
    for name, sampling in SAMPLINGS.items():
        print(f"{name}: {engine.generate(QUESTION, max_tokens=40, sampling=sampling).text}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
