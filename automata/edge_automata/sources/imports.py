"""What `module:name` stands for."""

import importlib
import re
import sys
from contextlib import redirect_stdout
from functools import reduce
from pathlib import Path
from typing import Any

from edge_automata.errors import GrammarError

REFERENCE = re.compile(r"\w+(?:\.\w+)*:\w+(?:\.\w+)*")


def imported(reference: str) -> Any:
    if not REFERENCE.fullmatch(reference):
        raise GrammarError("is not written as module:name. Leave out .py, and join folders by dots")
    module, attribute = reference.split(":")
    # A console script, unlike `python -m`, does not search the current folder.
    folder = str(Path.cwd())
    sys.path.insert(0, folder)
    try:
        with redirect_stdout(sys.stderr):  # stdout is for the command's own result
            return reduce(getattr, attribute.split("."), importlib.import_module(module))
    except (Exception, SystemExit) as error:  # importing runs the user's code
        raise GrammarError(
            f"cannot be imported ({type(error).__name__}: {error}). "
            "Leave out .py, and name a module that is installed or under the current folder"
        ) from error
    finally:
        sys.path.remove(folder)
