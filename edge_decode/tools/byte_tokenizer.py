"""A tokenizer for work that needs a vocabulary but no model."""

from tokenizers import Tokenizer, decoders, models, pre_tokenizers


def build_byte_tokenizer() -> Tokenizer:
    """Returns a tokenizer with one token for each byte, and no others."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({piece: token for token, piece in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer
