"""The benchmark harness, and `edge-decode bench`, which measures a bundle on this device.

The scripts in `scripts/bench` use the same harness with their own contenders and workloads.
"""
