"""The operators of a plan. Each has a node, shared by all partitions, and an instance in each."""
