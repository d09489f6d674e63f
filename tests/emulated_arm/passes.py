"""Runs bundles, on the host or under QEMU: `python -m tests.emulated_arm.passes FOLDER BUNDLE...`.

For each bundle it saves the logits in FOLDER, and what QEMU logged while its passes ran.
"""

import os
import sys
from pathlib import Path

import numpy as np

from edge_decode.bundle.reader import Bundle
from edge_decode.model.loader import BundleSession, open_reference_session

PASSES = (19, 1, 1, 2, 3, 8)  # kernels have other code for one row, and for a few


def run_passes(session):
    rng = np.random.default_rng(0)
    tokens = (rng.integers(session.width, size=count).tolist() for count in PASSES)
    return np.concatenate([session.score(ids) for ids in tokens])


def open_session(bundle):
    """A bundle that is named "kernels" runs as it does by default, and others on ONNX Runtime."""
    if bundle.name == "kernels":
        return BundleSession(Bundle.open(bundle), "raspberry-pi-5", threads=2)
    return open_reference_session(Bundle.open(bundle), 1)


if __name__ == "__main__":
    folder, *bundles = map(Path, sys.argv[1:])
    with Path(os.environ["QEMU_LOG_FILENAME"]).open("rb") as log:
        for bundle in bundles:
            session = open_session(bundle)
            log.seek(0, os.SEEK_END)
            np.save(folder / f"{bundle.name}.npy", run_passes(session))
            (folder / f"{bundle.name}.log").write_bytes(log.read())
