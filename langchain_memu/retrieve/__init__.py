"""Reading memory. Start at `graph.py`."""
