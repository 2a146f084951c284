"""Pure state machines, one per component."""
