"""The model as a function from tokens to logits.

`ModelRunner` takes whole sequences, and reuses what the KV cache and the prefix cache hold of them.
It drives a `Session`, which holds one sequence and cuts its new tokens into chunks. The session
calls one of the `backends` for each forward pass. `selection` chooses a bundle's graph and an
execution provider, and `loader` makes a session of them.
"""
