"""Measurements of quality, speed and memory. docs/benchmarks.md gives the commands."""
