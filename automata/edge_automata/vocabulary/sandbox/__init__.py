"""Jinja's sandbox, with bounds on time and memory: a chat template is a stranger's program."""

from edge_automata.vocabulary.sandbox.environment import BoundedEnvironment

__all__ = ["BoundedEnvironment"]
