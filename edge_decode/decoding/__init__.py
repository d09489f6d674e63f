"""The decode loop, the answer that it writes, and the model as it sees it."""
