"""Memory for chains."""
