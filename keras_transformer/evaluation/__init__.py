"""Scores, and the decision to release."""
