"""The `headrace` command, and the wiring of its roles."""
