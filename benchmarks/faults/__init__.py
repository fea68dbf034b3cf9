"""Faults under load, on real servers. Run with `python -m benchmarks.faults`."""
