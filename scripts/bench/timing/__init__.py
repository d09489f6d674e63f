"""The parts of time_to_answer.py and lever_gains.py."""
