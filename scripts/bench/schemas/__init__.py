"""The schema suites and the workers of schema_coverage.py and mask_speed.py."""
