"""Every check of a bundle that can be made without running its model."""

from dataclasses import dataclass

from edge_automata.tables.lexicon import lexicon_of
from edge_automata.vocabulary import Vocabulary
from edge_decode.bundle import Bundle, StrPath, load_whole
from edge_decode.manifest import damaged


@dataclass(frozen=True)
class Verified:
    model: str
    files: int
    """How many have the checksum that the manifest lists."""
    grammars: list[str]
    unlisted: list[str]
    signature: str
    """"trusted", "unchecked" where no key was given, or "none"."""

    def __str__(self) -> str:
        lines = [
            f"{self.model} is whole. Files: {self.files}. Grammars: {len(self.grammars)}. "
            f"Signature: {self.signature}."
        ]
        return "\n".join(lines + [f"Not in the manifest: {name}" for name in self.unlisted])


def verify(path: StrPath, trusted_key: StrPath | None = None) -> Verified:
    """Raises at the first fault."""

    def check(bundle: Bundle) -> Verified:
        if trusted_key is None:  # with a key, opening has done it
            bundle.check_every_file()
        check_grammars(bundle)
        manifest = bundle.manifest
        signature = "unchecked" if bundle.is_signed else "none"
        return Verified(
            model=manifest.model,
            files=len(manifest.files) + len(manifest.added),
            grammars=bundle.grammar_names(),
            unlisted=bundle.unlisted_names(),
            signature=signature if trusted_key is None else "trusted",
        )

    return load_whole(path, trusted_key, check)


def check_grammars(bundle: Bundle) -> None:
    vocabulary = Vocabulary.load(bundle.path)
    if bundle.manifest.vocabulary not in (None, lexicon_of(vocabulary).fingerprint):
        raise damaged(bundle.path, "its tokenizer lacks the fingerprint that the manifest lists")
    for name in bundle.grammar_names():
        bundle.load_grammar(name, vocabulary)
