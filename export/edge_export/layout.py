"""The files that export writes in a bundle."""

from edge_decode.manifest import FILE_NAME

GRAPHS = "graphs"
TOKENIZER_FILES = (
    "chat_template.jinja",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
)
EXPORTED = frozenset({FILE_NAME, GRAPHS, *TOKENIZER_FILES})
