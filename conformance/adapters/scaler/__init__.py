"""Real autoscalers, each described as a user would describe it."""
