"""`edge-decode verify`: every check of a bundle that does not need to run its model."""

from dataclasses import dataclass

from edge_automata import Vocabulary
from edge_automata.runtime import get_token_index
from edge_decode.bundle.manifest import make_damaged_error
from edge_decode.bundle.reader import Bundle, StrPath, load_with_retry


@dataclass(frozen=True)
class VerifyReport:
    model: str
    files: int
    """The number of files that were checked against the manifest."""
    grammars: list[str]
    unlisted: list[str]
    signature: str
    """"trusted", "unchecked" if no key was given, or "none"."""

    def __str__(self) -> str:
        lines = [
            f"{self.model} is intact. Files: {self.files}. Grammars: {len(self.grammars)}. "
            f"Signature: {self.signature}."
        ]
        return "\n".join(lines + [f"Not in the manifest: {name}" for name in self.unlisted])


def verify(path: StrPath, trusted_key: StrPath | None = None) -> VerifyReport:
    """Checks a bundle's files and grammars. Raises at the first fault."""

    def check(bundle: Bundle) -> VerifyReport:
        if trusted_key is None:  # with a key, `Bundle.open` has checked every file
            bundle.check_every_file()
        check_grammars(bundle)
        manifest = bundle.manifest
        signature = "unchecked" if bundle.is_signed else "none"
        return VerifyReport(
            model=manifest.model,
            files=len(manifest.files) + len(manifest.added),
            grammars=bundle.list_grammars(),
            unlisted=bundle.list_unlisted_files(),
            signature=signature if trusted_key is None else "trusted",
        )

    return load_with_retry(path, trusted_key, check)


def check_grammars(bundle: Bundle) -> None:
    """Checks the tokenizer's fingerprint, and loads every stored grammar."""
    vocabulary = Vocabulary.load(bundle.path)
    if bundle.manifest.vocabulary not in (None, get_token_index(vocabulary).fingerprint):
        raise make_damaged_error(
            bundle.path, "its tokenizer lacks the fingerprint that the manifest lists"
        )
    for name in bundle.list_grammars():
        bundle.load_grammar(name, vocabulary)
