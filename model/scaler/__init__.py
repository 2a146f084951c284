"""The model of any autoscaler."""
