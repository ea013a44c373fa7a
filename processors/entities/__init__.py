"""The event store of each app and channel, and the entities that its events fold into."""
