"""Loading a bundle's model and its vocabulary side by side."""

import ctypes
import platform

from edge_automata.forks import delaying_forks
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
        with delaying_forks():
            onnxruntime()  # its import needs the GIL, so the vocabulary would delay it
    except ProviderError as error:
        raise DeviceError(str(error)) from error
    with beside(lambda: Session(bundle, device, threads)) as session:
        vocabulary = _ready_vocabulary(bundle)
    _return_free_memory()
    return session.result(), vocabulary


def scores_all_text(vocabulary: Vocabulary, width: int) -> bool:
    """Whether `width` logits cover every token but control tokens, such as Gemma 3's for images."""
    unscored = set(range(width, len(vocabulary))) - vocabulary.control_tokens
    return not any(vocabulary.token_bytes[token] for token in unscored)


@delaying_forks()
def _ready_vocabulary(bundle: Bundle) -> Vocabulary:
    vocabulary = Vocabulary.load(bundle.path)
    vocabulary.encode("")  # builds the tokenizer
    _return_free_memory()  # parsing a tokenizer leaves some 500 bytes of garbage a token
    lexicon_of(vocabulary)
    return vocabulary


def _return_free_memory() -> None:
    """glibc would keep it."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
