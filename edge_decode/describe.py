"""What `describe=True` tells the model about the form of its answer."""

import json

from edge_automata.specs import Choice, Gbnf, JsonSchema, Regex, Spec, Xml


def descriptions(spec: Spec) -> tuple[str, str]:
    """In full, and in brief for when the context has no room for that."""
    full, brief = _wording(spec)
    # An annotation may hold a lone surrogate, which a prompt may not.
    return full.encode(errors="backslashreplace").decode(), brief


def _wording(spec: Spec) -> tuple[str, str]:
    match spec:
        case JsonSchema(schema):
            text = json.dumps(schema, ensure_ascii=False)
            return f"Answer in JSON that follows this schema:\n{text}", "Answer in JSON."
        case Choice(options):
            text = "\n".join(options)
            return f"Answer with exactly one of these:\n{text}", "Answer with the name alone."
        case Regex(pattern):
            return f"Answer with text that matches this regex:\n{pattern}", ""
        case Gbnf(source):
            return f"Answer with text that follows this grammar:\n{source}", ""
        case Xml(schema):
            return f"Answer in XML that follows this schema:\n{schema}", "Answer in XML."
