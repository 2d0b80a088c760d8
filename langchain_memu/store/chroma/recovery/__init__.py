"""Finding a damaged vector index, and rebuilding it from what Chroma keeps in SQLite."""
