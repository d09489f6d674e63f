"""The decode loop, and the answer that it writes."""
