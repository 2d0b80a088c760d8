"""Memory for `create_agent`: the middleware and the tools."""
