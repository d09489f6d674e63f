"""What a docstring says of a function and of each parameter, in Google's or Sphinx's style."""

import re

_SECTION = re.compile(r"^(?:(?:Args|Arguments|Parameters|Returns|Raises):$|:\w[^:\n]*:)", re.M)
_ARGUMENTS = re.compile(r"^(?:Args|Arguments|Parameters):\n((?:[ \t].*\n?|\n)*)", re.M)
# An entry goes on over the lines that are indented further than its first.
_GOOGLE = re.compile(r"^([ \t]+)(\w+)(?: \([^\n]*?\))?:(.*(?:\n\1[ \t].*)*)", re.M)
_SPHINX = re.compile(r"^:param (?:[^:\n]+ )?(\w+):(.*(?:\n[ \t].*)*)", re.M)


def read_docstring(text: str) -> tuple[str, dict[str, str]]:
    """The text before the first section, and the notes by parameter, each on one line."""
    notes = dict(_SPHINX.findall(text))
    for section in _ARGUMENTS.findall(text):
        notes |= {name: note for _, name, note in _GOOGLE.findall(section)}
    summary = _SECTION.split(text, maxsplit=1)[0]
    return " ".join(summary.split()), {name: " ".join(note.split()) for name, note in notes.items()}
