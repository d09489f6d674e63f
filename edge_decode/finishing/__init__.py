"""From a written answer to its result: the value, its checks, and another attempt if they fail."""
