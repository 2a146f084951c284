"""Adapters for NVIDIA Dynamo."""
