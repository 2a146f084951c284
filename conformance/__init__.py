"""The referee: cases, targets, shrinking, traces and reports."""
