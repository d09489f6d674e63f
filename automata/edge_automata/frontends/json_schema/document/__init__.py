"""Stage 1: the schema as written, with its drafts, references, keywords and formats."""
