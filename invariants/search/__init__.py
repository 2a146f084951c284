"""Exhaustive search of a finite scope."""
