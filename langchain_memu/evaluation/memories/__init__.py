"""The memories that can be scored: this library, the baselines, and their interface."""
