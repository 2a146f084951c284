"""What the components' exporters share. An exporter writes a trace as a test of upstream alone."""
