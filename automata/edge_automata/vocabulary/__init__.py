"""Reads a model's tokenizer and chat template, and gives the exact bytes of each token."""

from edge_automata.vocabulary.vocabulary import Vocabulary

__all__ = ["Vocabulary"]
