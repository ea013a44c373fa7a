"""The descriptions that other programs read: OpenAPI for the routes, and AsyncAPI for the public topics."""
