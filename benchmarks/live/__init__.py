"""Benchmarks of the drop-ins on live Ray clusters."""
