"""Replays a request log through a Dynamo policy file."""
