"""The parts of schema_coverage.py."""
