"""Interrupts each kind of update many times, and prints how often each bundle was left.

`python -m tests.decode.tools.updates.interrupt FOLDER kill|full TRIALS`. It is a program of its own
because it forks, and because `full` mounts small disks in FOLDER, in a namespace of its own.
"""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from threading import RLock

from tqdm import tqdm

from edge_automata import EdgeDecodeError
from edge_decode.cli import main
from edge_decode.errors import BundleError
from edge_decode.tools.install import install, roll_back
from edge_decode.tools.verify import verify
from edge_export.bundle.staging import stage_bundle
from tests.decode.tools.updates.bundles import TINY, answers, make_bundle, save_grammars

KINDS = ["export", "compile", "install", "install-over-folder"]
OLD = {"a": "old", "b": "old", "kept": "kept"}
NEW = {"a": "new", "b": "new", "c": "new", "kept": "kept"}
WRITES = {"os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.symlink", "ctypes.dlsym"}
PAGE = 4096


class Update:
    def __init__(self, root, kind):
        self.root, self.kind = root, kind
        self.disk = root / "disk"
        self.target = self.disk / "site" / "bundle"
        self.disk.mkdir(parents=True)
        make_bundle(root / "old", **OLD)
        make_bundle(root / "new", **NEW)
        (root / "sources").mkdir()
        for name in "abc":
            (root / "sources" / f"{name}.choices").write_text("new\n")

    def reset(self):
        shutil.rmtree(self.target.parent, ignore_errors=True)
        if self.kind == "install":
            install(self.root / "old", self.target)
        else:
            shutil.copytree(self.root / "old", self.target)

    def run(self):
        if self.kind == "export":
            with stage_bundle(self.target) as folder:
                shutil.copytree(TINY, folder, dirs_exist_ok=True)
                save_grammars(folder, a="new", b="new", c="new")
        elif self.kind == "compile":
            arguments = ["compile", str(self.root / "sources"), "--bundle", str(self.target)]
            if main(arguments, standalone_mode=False):
                raise BundleError("the command failed")
        else:
            install(self.root / "new", self.target)

    def check_outcome(self):
        """Returns "old" or "new", and checks that the next update works and leaves no debris."""
        assert verify(self.target).unlisted == []
        found = answers(self.target)
        assert found in (OLD, NEW), found
        if found == NEW and self.kind in ("install", "install-over-folder"):
            roll_back(self.target)
            assert answers(self.target) == OLD
        self.run()
        assert answers(self.target) == NEW
        assert not [path for path in self.disk.rglob(".*/**/*") if path.is_file()]
        return "old" if found == OLD else "new"


def unshare_tqdm_lock():
    """Forks share tqdm's own lock, so a child that is killed with it would hang all that follow."""
    tqdm.set_lock(RLock())
    tqdm.monitor_interval = 0  # or its thread might hold the lock during a fork


def run_in_child(update, writes=None, seconds=None):
    """Kills the update before that many writes, or after that long. Returns the writes it made."""
    child = os.fork()
    if child == 0:
        made = []

        def count(event, args):
            if event in WRITES or (event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)):
                made.append(event)
                if len(made) == writes:
                    os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(count)
        try:
            update.run()
            os._exit(len(made))
        finally:
            os._exit(0)
    if seconds is not None:
        time.sleep(seconds)
        os.kill(child, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def kill_repeatedly(update, trials, rng):
    update.reset()
    start = time.perf_counter()
    writes = run_in_child(update)
    seconds = time.perf_counter() - start
    assert writes > 0
    steps = sorted({2, *rng.sample(range(1, writes + 1), min(trials, writes))})
    moments = [{"writes": step} for step in steps]
    moments += [{"seconds": rng.uniform(0, seconds)} for _ in range(trials)]
    for moment in moments:
        update.reset()
        run_in_child(update, **moment)
        yield update.check_outcome()


def fill_disk_repeatedly(update, trials, rng):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=3m", "tmpfs", update.disk], check=True)
    ballast = update.disk / "ballast"
    max_pages = 16 if update.kind == "compile" else 140
    for pages in [0, max_pages, *rng.sample(range(1, max_pages), min(trials, max_pages - 1))]:
        update.reset()
        ballast.write_bytes(bytes(shutil.disk_usage(update.disk).free - pages * PAGE))
        try:
            update.run()
        except EdgeDecodeError:
            expected = "old"
        else:
            expected = "new"
        ballast.unlink()
        assert update.check_outcome() == expected
        yield expected


if __name__ == "__main__":
    unshare_tqdm_lock()
    folder, fault, count = sys.argv[1:]
    interrupt = kill_repeatedly if fault == "kill" else fill_disk_repeatedly
    updates = [Update(Path(folder, kind), kind) for kind in KINDS]
    rng = random.Random(0)
    print(json.dumps({each.kind: Counter(interrupt(each, int(count), rng)) for each in updates}))
