"""The Numba kernels that match tokens against a grammar. Start with `layout`, then `earley`.

Kernels check no array bounds, so stored tables are validated when they are loaded.
"""
