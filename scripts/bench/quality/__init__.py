"""The parts of accuracy.py: its cases, its recipes, and the judging of their answers."""
