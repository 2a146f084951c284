"""Judges the log of Ray's autoscaler v2 by the reconciler's laws."""

import schedref.moved  # noqa: F401
