"""How the files of a bundle are read, checked and replaced. Knows nothing of what they mean."""
