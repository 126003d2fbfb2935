"""The `radsearch` command."""
