"""Atomic writes, and noticing those of other processes."""
