"""The Numba kernels of the decode loop."""
