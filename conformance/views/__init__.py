"""Traces and reports as text, and in the formats of other tools."""
