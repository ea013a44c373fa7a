"""The bodies of the HTTP API. /openapi.json is made from these types, and shows their docstrings."""
