"""Plans one statement: how its events become updates, and where its last step runs."""
