"""From a request to token ids and a compiled constraint. The model is not needed."""
