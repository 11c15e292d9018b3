"""Whom to try next, and when to stop."""
