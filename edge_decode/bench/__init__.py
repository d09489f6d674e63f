"""Measures a bundle on this device. Internal to `edge-decode bench` and the benchmark scripts."""
