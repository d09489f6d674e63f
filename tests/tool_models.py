"""Small tokenizers whose chat templates write tool calls as the model families do."""

import re
import shutil

from tokenizers import Tokenizer

from edge_automata.runtime import CALL_FORMATS
from tests.families import family_folder

_TURNS = """\
{%- if tools %}<|system|>{% for tool in tools %}{{ tool | tojson }}{% endfor %}<|done|>{% endif %}
{%- for m in messages %}<|{{ m.role }}|>
{%- if m.tool_calls %}CALLS{% else %}{{ m.content }}{% endif %}<|done|>
{%- endfor %}<|assistant|>"""

_CALLS = {
    "hermes": """{{ m.content }}{% for c in m.tool_calls %}\
{{ '' if loop.first else '\n' }}{{ '<tool_call>\n' }}\
{{ c.function | tojson }}{{ '\n</tool_call>' }}\
{% endfor %}""",
    "llama3": """{% if m.tool_calls | length > 1 %}{{ raise_exception('one call') }}{% endif %}\
{% set f = m.tool_calls[0].function %}\
{"name": "{{ f.name }}", "parameters": {{ f.arguments | tojson }}}""",
    "mistral": """[TOOL_CALLS][{% for c in m.tool_calls %}\
{% if c.id | length != 9 %}{{ raise_exception('ids have nine characters') }}{% endif %}\
{{ (c.function | tojson)[:-1] }}, "id": "{{ c.id }}"}{{ '' if loop.last else ', ' }}\
{% endfor %}]""",
    "ministral": """{% for c in m.tool_calls %}[TOOL_CALLS]{{ c.function.name }}[ARGS]\
{{ c.function.arguments | tojson }}{% endfor %}""",
    "functiongemma": """{% for c in m.tool_calls %}<start_function_call>call:{{ c.function.name }}\
{{ '{' }}{% for k, v in c.function.arguments | dictsort %}{{ k }}:\
{{ '<escape>' ~ v ~ '<escape>' if v is string else v }}{% endfor %}}<end_function_call>\
{% endfor %}""",
    "qwen_xml": """{% for c in m.tool_calls %}{{ '' if loop.first else '\n' }}\
{{ '<tool_call>\n<function=' ~ c.function.name ~ '>\n' }}\
{% for k, v in c.function.arguments | items %}\
{{ '<parameter=' ~ k ~ '>\n' ~ v ~ '\n</parameter>\n' }}{% endfor %}\
{{ '</function>\n</tool_call>' }}{% endfor %}""",
    # The marker of one known format, and the body of none.
    "unknown": """{% for c in m.tool_calls %}{{ '<tool_call>\n' }}<function={{ c.function.name }}>\
{{ c.function.arguments | tojson }}</function>{{ '\n</tool_call>' }}{% endfor %}""",
}

TEMPLATES = {name: _TURNS.replace("CALLS", calls) for name, calls in _CALLS.items()} | {
    "forgetful": _TURNS.replace("CALLS", _CALLS["mistral"]).replace(
        "m in messages", "m in messages if m.role != 'system' or messages[-1].role == 'user'"
    ),
    "tool_use": _TURNS.replace("CALLS", _CALLS["hermes"]).replace("if tools", "if true"),
    # These two list tools, and drop calls. The first prints its tools as Python does.
    "lfm2": "{% if tools %}{{ '<|im_start|>system\nList of tools: ' }}{{ tools }}{% endif %}"
    "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}<|done|>{% endfor %}<|assistant|>",
    "phi4": "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}"
    "{% if m.tools %}<|tool|>{{ m.tools }}{% endif %}<|done|>{% endfor %}<|assistant|>",
    "dated": "{{ strftime_now('%d %b %Y %H:%M:%S.%f') }}{{ messages[0].content }}",
    "toolless": "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}<|done|>{% endfor %}"
    "<|assistant|>",
    "strict": "{% for m in messages if m.role != 'system' or m is sameas messages[0] %}"
    "{% if loop.previtem and loop.previtem.role == m.role %}{{ raise_exception('alternate') }}"
    "{% endif %}<|{{ m.role }}|>{{ m.content }}<|done|>{% endfor %}<|assistant|>",
    "switchable": "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}<|done|>{% endfor %}"
    "<|assistant|>{% if enable_thinking is false %}{{ '<think>\n\n</think>\n\n' }}{% endif %}",
    "thinking": "{% for m in messages %}<|{{ m.role }}|>{{ m.content.split('</think>')[-1] }}"
    "<|done|>{% endfor %}<|assistant|>{{ '<think>\n' }}",
}


def tool_model(name, parent, template=None):
    """The folder of a tokenizer with that template. As in Qwen's, some markers are not special."""
    template = template or TEMPLATES[name]
    folder = shutil.copytree(family_folder("small_bytes"), parent / name)
    (folder / "chat_template.jinja").write_text(template)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    roles = ("system", "user", "assistant", "tool", "done", "python_tag", "tool_response")
    tokenizer.add_special_tokens([f"<|{role}|>" for role in roles] + ["[TOOL_CALLS]"])
    tokenizer.add_special_tokens(list(CALL_FORMATS[name].markers) if name in CALL_FORMATS else [])
    tags = ("<tool_call>", "</tool_call>", "<think>", "</think>")
    tokenizer.add_tokens([tag for tag in tags if tag in template])
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def spelled(tokens, vocabulary):
    """The text of some tokens, with each control token between « and »."""
    texts, controls = vocabulary.token_bytes, vocabulary.control_tokens
    return b"".join(
        "«%s»".encode() % texts[token] if token in controls else texts[token] for token in tokens
    ).decode()


def mark(text, format):
    """The text with each of the format's markers between « and »."""
    return re.sub(
        "|".join(map(re.escape, CALL_FORMATS[format].markers)) or "(?!)", r"«\g<0>»", text
    )


def takes(grammar, vocabulary, text, terms=None):
    """Whether a text as `spelled` writes it is a whole answer."""
    matcher = grammar.matcher(terms)
    for index, part in enumerate(text.replace("»", "«").split("«")):
        tokens = (
            [vocabulary.token_bytes.index(part.encode())] if index % 2 else vocabulary.encode(part)
        )
        if not all(map(matcher.advance, tokens)):
            return False
    return matcher.is_accepting
