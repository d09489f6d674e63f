"""Speculative decoding without a draft model.

A `proposer` guesses text from the prompt, the grammar and earlier answers, and `draft` has the
model verify it in the pass that it would run anyway. A draft only saves or wastes time: every token
is still sampled from the model's own logits.
"""
