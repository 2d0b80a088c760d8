"""Chat models, embedders and prompts."""
