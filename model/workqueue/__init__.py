"""The model of any queue."""
