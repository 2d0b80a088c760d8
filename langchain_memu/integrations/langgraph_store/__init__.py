"""A LangGraph `BaseStore` on the same Chroma collection."""
