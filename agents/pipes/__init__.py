"""Agents that choose where to measure in `RadSearch/Pipes-v0`."""
