"""The gateway: front doors that turn requests into envelopes, and what they share."""
