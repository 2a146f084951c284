"""Thin commands. Each public module here exports `command`."""
