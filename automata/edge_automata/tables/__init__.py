"""Builds, stores and validates the flat tables that the kernels read (see `kernels.layout`)."""
