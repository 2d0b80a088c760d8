"""Exporting a store to JSON Lines, and restoring it."""
