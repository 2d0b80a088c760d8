"""An agent that remembers each signed-in user."""
