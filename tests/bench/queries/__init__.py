"""The benchmarks of single kinds of statement."""
