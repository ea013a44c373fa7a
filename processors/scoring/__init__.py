"""Variables, per-user profiles and models."""
