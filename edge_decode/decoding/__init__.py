"""Decoding: the loop in `scheduler`, the `sequence` that it extends, and the `sampler`."""
