"""The normal form to IR: how each kind of case is spelled as JSON text."""
