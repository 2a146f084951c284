"""Thin commands. Each public module here exports `command`."""

import schedref.moved  # noqa: F401
