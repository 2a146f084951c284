"""The referee: cases, targets, shrinking, traces and reports."""

import schedref.moved  # noqa: F401
