"""Tool calls: the formats that models write them in, their grammar, and calling the function."""
