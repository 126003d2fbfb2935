"""The grid environments."""
