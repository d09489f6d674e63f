"""Support for writing Numba kernels: decorators, a disk cache, array types and containers.

A kernel is a function that Numba compiles to machine code. Ours are built without Numba's runtime,
so they cannot allocate: the caller passes in all memory. They check array bounds only when
`NUMBA_BOUNDSCHECK=1` is set.
"""
