"""Loading a bundle's model and its vocabulary side by side."""

import ctypes
import platform

from edge_automata.tables.lexicon import lexicon_of
from edge_automata.vocabulary import Vocabulary
from edge_decode.beside import beside
from edge_decode.bundle import Bundle, StrPath
from edge_decode.errors import DeviceError
from edge_decode.session import Session
from edge_devices import ProviderError, onnxruntime


def load_parts(bundle: Bundle, device: StrPath, threads: int | None) -> tuple[Session, Vocabulary]:
    """ONNX Runtime loads without the GIL, which leaves that time to the vocabulary."""
    try:
        onnxruntime()  # its import needs the GIL, so beside the vocabulary it would delay the load
    except ProviderError as error:
        raise DeviceError(str(error)) from error
    with beside(lambda: Session(bundle, device, threads)) as session:
        vocabulary = _ready_vocabulary(bundle)
        return session.result(), vocabulary


def scores_all_text(vocabulary: Vocabulary, width: int) -> bool:
    """Whether `width` logits cover every token but control tokens, such as Gemma 3's for images."""
    unscored = set(range(width, len(vocabulary))) - vocabulary.control_tokens
    return not any(vocabulary.token_bytes[token] for token in unscored)


def _ready_vocabulary(bundle: Bundle) -> Vocabulary:
    vocabulary = Vocabulary.load(bundle.path)
    vocabulary.encode("")  # builds the tokenizer
    if platform.libc_ver()[0] == "glibc":
        # Parsing a tokenizer leaves some 500 bytes of garbage a token, which glibc would keep.
        ctypes.CDLL(None).malloc_trim(0)
    lexicon_of(vocabulary)
    return vocabulary
