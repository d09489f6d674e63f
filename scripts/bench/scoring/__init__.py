"""The parts of schema_coverage.py and mask_speed.py."""
