"""edge-decode as a program would start it. Each line in is a request, each line out its text."""

import json
import sys

from edge_decode import Engine


def main() -> None:
    bundle, threads = sys.argv[1:]
    engine = Engine.load(bundle, "cpu", int(threads))
    for line in sys.stdin:
        print(
            json.dumps(engine.generate(**json.loads(line), describe=False, on_length="steer").text),
            flush=True,
        )


if __name__ == "__main__":
    main()
