"""Describes an autoscaler, so that `schedref check` can judge it."""
