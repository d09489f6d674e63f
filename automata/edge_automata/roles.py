"""The values of `ir.Rule.role`, which say how a request's `Terms` apply to a rule.

A rule without a role inherits the role of its caller.
"""

TEXT = "text"
"""Banned and required phrases apply to every character."""
JSON = "json"
"""Phrases apply only to the decoded contents of JSON strings."""
PYTHON = "python"
"""Phrases apply only to the decoded contents of strings in single quotes."""
XML = "xml"
"""Phrases apply only to decoded character data and attribute values."""
FIXED = "fixed"
"""Phrases do not apply: the rule matches punctuation, keys or a template's fixed text."""

LIST_KEYWORD = "x-edge-list"

SPAN = "span"
"""A slot for a string that must be a substring of the request's source text."""
LIST = "list:"
"""The prefix of a slot for a string from one of the request's lists. Its name follows."""


def is_slot(role: str) -> bool:
    """Returns whether a request fills the rule.

    A slot calls no other rule, and includes its quotes, the first of which tells its quoting.
    """
    return role == SPAN or role.startswith(LIST)
