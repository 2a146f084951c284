"""Real load balancers, each described as a user would describe it."""
