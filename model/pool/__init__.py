"""A pool of slots, used by tasks that the event loop runs a callback at a time."""
