"""Scores from the model's probabilities before masking: logprobs, confidence, labels and beams."""
