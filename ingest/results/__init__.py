"""Reads a query's result topic as one sequence of rows."""
