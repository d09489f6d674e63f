"""Writes the files of a bundle other than its graphs, and moves the bundle into place."""
