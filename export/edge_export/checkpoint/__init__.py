"""Loads a Hugging Face checkpoint: its config, its tokenizer and its PyTorch weights."""
