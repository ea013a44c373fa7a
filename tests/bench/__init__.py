"""Benchmarks of the transaction study. Run them with `python -m tests.bench`."""
