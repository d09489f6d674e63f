"""What the model thinks of answers, by its probabilities before masking."""
