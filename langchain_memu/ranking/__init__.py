"""Scoring items against a query. Nothing here does I/O."""
