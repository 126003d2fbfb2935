"""Solvers that find sources in a survey. They know nothing of Gymnasium."""
