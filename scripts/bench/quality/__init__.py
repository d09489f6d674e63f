"""The parts of accuracy.py: the tasks, the recipes, and how their answers are judged."""
