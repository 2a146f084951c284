"""Describes a queue, so that `schedref check` can judge it."""
