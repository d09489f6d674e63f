"""Turns a log line into XML that is valid under an XSD.

Give it a bundle, such as the one that scripts/demo makes:

    python examples/xml_alarm.py build/demo
"""

import sys
from pathlib import Path

from edge_automata import Xml
from edge_decode import Engine

SCHEMA = Path(__file__).parent / "grammars" / "alarm.xsd"


def main(bundle: str) -> None:
    alarm = Xml(SCHEMA.read_text(encoding="utf-8"))
    result = Engine.load(bundle).generate("WARNING: disk /dev/sda1 is 93% full", grammar=alarm)
    print(result.text)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
