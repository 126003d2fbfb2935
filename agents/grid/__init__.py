"""Agents for the grid environments."""
