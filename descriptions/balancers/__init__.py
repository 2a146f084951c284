"""Describes a load balancer, so that `schedref check` can judge it."""
