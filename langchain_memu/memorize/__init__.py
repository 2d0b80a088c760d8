"""Writing memory."""
