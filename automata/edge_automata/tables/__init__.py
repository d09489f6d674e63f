"""The flat arrays that the kernels read: their layout, how they are made, and their file."""
