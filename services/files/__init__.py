"""Reads users' files of events: JSON in any layout, and tables as spreadsheets save them."""
