"""The in-memory indexes, which are derived from Chroma and can be dropped at any time."""
