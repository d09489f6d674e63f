"""How the files of a bundle are read, checked and replaced."""
