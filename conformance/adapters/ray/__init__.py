"""Adapters for Ray."""
