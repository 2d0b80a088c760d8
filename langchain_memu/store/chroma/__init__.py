"""Reaching Chroma, and laying records out as its rows."""
