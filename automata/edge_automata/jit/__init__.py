"""Support for writing Numba kernels: decorators, a compiler pipeline, a disk cache and containers.

A kernel is a function that Numba compiles to machine code. Ours are built without Numba's runtime,
so they cannot allocate: the caller passes in all memory. They can raise but not catch, and each
variable has one type. They check array bounds only when `NUMBA_BOUNDSCHECK=1` is set.

`dispatch` has the decorators. A function goes through `compiler` (types), `lowering` (LLVM IR) and
`library` (machine code) into `cache`.
"""
