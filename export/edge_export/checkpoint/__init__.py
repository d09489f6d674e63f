"""Loads a Hugging Face checkpoint, with transformers 4 or 5. Never runs code that comes with it.

loader.py     puts the others together
files.py      finds and reads a model's files, in a folder or on the Hub
config.py     the config, and what is refused for it alone; rope.py has its RoPE settings
weights.py    maps the weights' files into a transformers model
adapter.py    merges a LoRA adapter
lazy.py       runs the model in float32, with only one matrix converted at a time
spill.py      keeps what such a run computes on disk
tokenizer.py  the tokenizer
"""
