"""The Numba kernels. They allocate nothing, and check no bounds: tables are validated at load."""
