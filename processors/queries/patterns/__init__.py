"""Patterns and match_recognize: sources whose events are matches."""
