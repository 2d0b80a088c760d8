"""Removing memory, together with everything derived from it."""
