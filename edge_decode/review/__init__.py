"""Checks each value as soon as the model has written it, and corrects or declines it.

A mask picks one token at a time, so it can turn 240 into 24, or an option into another that starts
alike. `reviewer.py` runs the checks. `options` compares whole options, and `bent/` finds values
whose meaning the mask changed. `repeats` ends an array that is stuck in a loop, and `guesses` drops
optional arguments that the model made up.
"""
