"""Guessing how an answer goes on, so that one pass can settle several of its choices.

A guess only ever saves or wastes time. The loop picks every token from the model's own logits.
"""
