"""From a request's messages and form to the tokens of its prompt."""
