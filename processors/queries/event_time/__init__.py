"""Runs statements on the time that their events bring, inside the engine that runs on the time of arrival."""
