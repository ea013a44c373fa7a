"""EPL expressions and aggregate functions, compiled to Python."""
