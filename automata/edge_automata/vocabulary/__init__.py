"""A tokenizer's tokens as exact bytes."""

from edge_automata.vocabulary.vocabulary import Vocabulary

__all__ = ["Vocabulary"]
