"""The error that ends a command."""


class Failure(Exception):
    """Its message is for the user, who sees it as one line."""
