"""The structures that processors keep in a partition's key-value state."""
