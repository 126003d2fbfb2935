"""Rules that decide when a search ends."""
