"""Real queues, each described as a user would describe it."""
