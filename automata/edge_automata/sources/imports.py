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
    name, attribute = reference.split(":")
    module = None
    # A console script, unlike `python -m`, does not search the current folder.
    folder = str(Path.cwd())
    sys.path.insert(0, folder)
    try:
        with redirect_stdout(sys.stderr):  # stdout is for the command's own result
            module = importlib.import_module(name)
            return reduce(getattr, attribute.split("."), module)
    except (Exception, SystemExit) as error:  # importing runs the user's code
        remedy = _remedy(name, error) if module is None else f"Name something that {name} defines"
        raise GrammarError(
            f"cannot be imported ({type(error).__name__}: {error}). {remedy}"
        ) from error
    finally:
        sys.path.remove(folder)


def _remedy(module: str, error: BaseException) -> str:
    if not isinstance(error, ModuleNotFoundError) or error.name is None:
        return f"Mend {module}, so that Python can import it"
    if f"{module}.".startswith(f"{error.name}."):
        return "Leave out .py, and name a module that is installed or under the current folder"
    return f"{module} needs {error.name}: install it where edge-decode is installed"
