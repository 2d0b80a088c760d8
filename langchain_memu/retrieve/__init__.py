"""Reading memory: the retrieve graph and its stages."""
