"""OpenAI's HTTP API over one engine.

A request passes `access` and `body`, becomes an order in `orders`, is compiled by `preparer`, waits
in `queue`, is written as deltas by `writer`, and takes OpenAI's shape in `replies`.
"""
