"""One user's memory over the Model Context Protocol. `sdk.py` needs the `mcp` extra."""
