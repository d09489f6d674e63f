"""Writes the graphs of a PyTorch model. `pipeline` has the stages in order."""
