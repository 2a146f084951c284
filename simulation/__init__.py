"""What-if runs of the engine on an operator's own files."""
