"""Windows that hold their events one by one: every kind, in any chain."""
