"""Scoring agents and stopping rules on seeded suites."""
