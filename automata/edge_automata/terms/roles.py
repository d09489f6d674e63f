"""What a request's terms make of a rule: the values of `ir.Rule.role`.

A rule without a role is read as its caller is.
"""

TEXT = "text"
"""Every character is text of the answer."""
JSON = "json"
"""Only what the strings stand for is."""
XML = "xml"
"""Only what the character data and the values of attributes stand for is."""
FIXED = "fixed"
"""Nothing is: the rule spells punctuation, keys or a template's own words."""

LIST_KEYWORD = "x-edge-list"

SPAN = "span"
LIST = "list:"
"""Slots: JSON strings that a request narrows to the spans of its source, or to the list whose
name follows. Such a rule makes no calls, and spells each string in one way only."""


def is_slot(role: str) -> bool:
    return role == SPAN or role.startswith(LIST)
