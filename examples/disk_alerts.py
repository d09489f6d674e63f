"""Turns log lines into instances of a Pydantic class. Needs pydantic.

Give it a bundle, such as the one that scripts/demo makes:

    python examples/disk_alerts.py build/demo
"""

import sys

from pydantic import BaseModel, Field

from edge_decode import Engine

LINES = [
    "WARNING: disk /dev/sda1 is 93% full",
    "Mar 12 08:14:02 gw1 diskmon[412]: /dev/mmcblk0p2 is 97% full",
]


class DiskAlert(BaseModel):
    disk: str = Field(max_length=32)
    percent_full: int


def main(bundle: str) -> None:
    engine = Engine.load(bundle)
    for line in LINES:
        result = engine.generate(line, grammar=DiskAlert)
        print(f"{line}\n  {result.value!r}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
