"""The Event Engine's routes, and bids."""
