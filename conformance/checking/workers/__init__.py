"""Runs the cases of one check in several processes, or on a Ray cluster."""
