"""Chroma, and the indexes derived from it."""
