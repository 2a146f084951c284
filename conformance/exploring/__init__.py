"""`schedref explore`, `prove` and `step`."""
