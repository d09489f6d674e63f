"""The graphs that export writes, and the pieces that they are made of."""
