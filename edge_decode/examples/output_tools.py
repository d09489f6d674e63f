"""Finds the tools through which an agent framework takes its typed output.

Pydantic AI and LangChain offer the output's type as one more tool, and require a call. Calling it
does nothing but end the run. So it suits any input, and belongs after the other tools' results.
"""

import re

from edge_automata import Tools
from edge_decode.parsers.mentions import split_name

_FINAL = re.compile(r"final_(?:result|answer|output|response)(?:_|\Z)")
_CLASS_NAME = re.compile(r"[A-Z][A-Za-z0-9]*")
_VERBS = {
    *("get", "set", "put", "add", "create", "make", "update", "change", "edit", "delete", "remove"),
    *("turn", "switch", "toggle", "start", "stop", "pause", "resume", "cancel", "reset", "restart"),
    *("open", "close", "lock", "unlock", "enable", "disable", "activate", "arm", "disarm", "dim"),
    *("play", "mute", "skip", "move", "go", "drive", "navigate", "adjust", "increase", "decrease"),
    *("send", "call", "dial", "notify", "remind", "book", "buy", "pay", "transfer", "schedule"),
    *("find", "search", "fetch", "check", "read", "write", "save", "show", "run", "execute"),
}


def find_output_tools(spec: Tools) -> set[str]:
    """Returns the names such as `final_result` and, if a call is required, those of classes.

    A class is named as `WeatherReport` is. If such a name has a verb, as `SetTimer` has, or several
    make up the whole list, then the list names its actions that way, and none is an output.
    """
    names = [tool["name"] for tool in spec.tools]
    final = set(filter(_FINAL.match, names))
    classes = set(filter(_CLASS_NAME.fullmatch, names))
    has_verb = any(_VERBS.intersection(split_name(name)) for name in classes)
    are_actions = has_verb or len(classes) == len(names) > 1
    return final if final or are_actions or spec.tool_choice != "required" else classes
