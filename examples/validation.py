"""Retries an answer that fails a check, then stops a long answer at a deadline.

Give it a bundle, such as the one that scripts/demo makes:

    python examples/validation.py build/demo
"""

import sys

from edge_automata import Choice
from edge_decode import AnswerError, Engine

DAYS = Choice(["Monday", "Tuesday", "Friday"])
BOOKED = {"Monday"}


def check_day(day: str) -> None:
    if day in BOOKED:
        print(f"Refused: {day}")
        raise ValueError("that day is booked. Choose Friday")


def main(bundle: str) -> None:
    engine = Engine.load(bundle)
    try:
        result = engine.generate(
            "Pick a day for the meeting.", DAYS, validate=check_day, deadline=120
        )
    except AnswerError as error:
        print(f"No answer passed: {error}")
    else:
        print(f"{result.value} ({result.finish_reason}, {result.stats.attempts} attempts)")
    late = engine.generate("Tell a long story.", max_tokens=1000, deadline=0.2)
    print(f"{late.text!r} ({late.finish_reason})")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
