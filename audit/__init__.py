"""Judges the log of Ray's autoscaler v2 by the reconciler's laws."""
